"""Short ways to read a script and to write down what it should give."""

from domain.flink.placing import GivenNamespace
from domain.flink.secrets import blank_script
from domain.flink.session import Session


def kafka(name, columns):
    options = f"'connector' = 'kafka', 'topic' = '{name}', 'properties.bootstrap.servers' = 'broker:9092'"
    return f"CREATE TABLE {name} ({columns}) WITH ({options});\n"


def session_after(script, namespace=None):
    session = Session(GivenNamespace(namespace))
    session.read(blank_script(script))
    return session


def links(script, namespace=None):
    """Each as 'namespace name > namespace name'."""
    found = session_after(script, namespace).findings.links
    return sorted(f"{' '.join(source)} > {' '.join(output)}" for output in found for source in found[output])


def relations(script, namespace=None):
    """Each as 'table.column>table.column TYPE'. A ? is a link with relations that are not known."""
    findings = session_after(script, namespace).findings
    return {f"{source.name}>{output.name} ?" for output, source in findings.unresolved} | {
        f"{source.name}.{each.source}>{output.name}{each.target and '.'}{each.target} {each.type}"
        for output, sources in findings.links.items()
        for source, found in sources.items()
        for each in found
    }


def listed(text):
    """Relations, with commas or line ends between them. One without a type is IDENTITY."""
    items = (item.strip() for item in text.replace("\n", ",").split(","))
    return {item if " " in item else f"{item} IDENTITY" for item in items if item}

"""Turns the options of `consume` into librdkafka's properties."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from domain.errors import InvalidInputError

_DEFAULTS = {
    "group.id": "catchment",
    "client.id": "catchment",
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": "1000",
    # How soon a topic that does not exist yet is noticed.
    "topic.metadata.refresh.interval.ms": "30000",
}
# The client commits only the offsets that it is handed, which happens after the database has committed.
_FIXED = {"enable.auto.commit": "true", "enable.auto.offset.store": "false", "enable.partition.eof": "false"}


class Protocol(StrEnum):
    PLAINTEXT = "PLAINTEXT"
    SSL = "SSL"
    SASL_PLAINTEXT = "SASL_PLAINTEXT"
    SASL_SSL = "SASL_SSL"


class Mechanism(StrEnum):
    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"


@dataclass
class KafkaOptions:
    brokers: str | None
    group: str | None
    protocol: Protocol | None
    mechanism: Mechanism | None
    username: str | None
    ca_file: Path | None
    cert_file: Path | None
    key_file: Path | None
    config_file: Path | None

    def properties(self) -> dict[str, str]:
        given = {
            "bootstrap.servers": self.brokers,
            "group.id": self.group,
            "security.protocol": self.protocol,
            "sasl.mechanism": self.mechanism,
            "sasl.username": self.username,
            # Never options, which other users of the machine can see.
            "sasl.password": os.environ.get("CATCHMENT_KAFKA_PASSWORD"),
            "ssl.key.password": os.environ.get("CATCHMENT_KAFKA_KEY_PASSWORD"),
            "ssl.ca.location": self.ca_file,
            "ssl.certificate.location": self.cert_file,
            "ssl.key.location": self.key_file,
        }
        from_file = _read(self.config_file) if self.config_file else {}
        properties = _DEFAULTS | from_file | {name: str(value) for name, value in given.items() if value} | _FIXED
        if not properties.get("bootstrap.servers"):
            raise InvalidInputError("Name the brokers with --kafka-brokers HOST:PORT")
        return properties | _security(properties)


def _security(properties: dict[str, str]) -> dict[str, str]:
    """Credentials travel encrypted unless the protocol says otherwise, and none is silently left unused."""
    has_sasl, has_tls = (any(name.startswith(prefix) for name in properties) for prefix in ("sasl.", "ssl."))
    inferred = Protocol.SASL_SSL if has_sasl else Protocol.SSL if has_tls else Protocol.PLAINTEXT
    protocol = properties.get("security.protocol", inferred).upper()
    if (has_sasl and "SASL" not in protocol) or (has_tls and "SSL" not in protocol):
        unused = "TLS" if has_tls and "SSL" not in protocol else "SASL"
        raise InvalidInputError(f"The protocol {protocol} would leave the {unused} settings unused")
    if "SASL" not in protocol:
        return {"security.protocol": protocol}
    mechanism = properties.get("sasl.mechanism", Mechanism.PLAIN.value)
    if mechanism in list(Mechanism) and not (properties.get("sasl.username") and properties.get("sasl.password")):
        raise InvalidInputError("SASL needs --kafka-username, and the password in CATCHMENT_KAFKA_PASSWORD")
    return {"security.protocol": protocol, "sasl.mechanism": mechanism}


def _read(file: Path) -> dict[str, str]:
    properties = {}
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1):
        name, sign, value = (part.strip() for part in line.partition("="))
        if name.startswith("#") or not line.strip():
            continue
        if not sign:
            raise InvalidInputError(f"{file}:{number}: Write each property as NAME=VALUE")
        if name in _FIXED:
            raise InvalidInputError(f"{file}:{number}: {name} cannot be changed, since no event may be lost")
        # librdkafka takes both spellings.
        properties["sasl.mechanism" if name == "sasl.mechanisms" else name] = value
    return properties

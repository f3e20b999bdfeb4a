"""What a database holds, as an operator could find it."""

import base64
import gzip
import json
import re
from pathlib import Path

import zstandard

from api.cli.archives import write_archive
from persistence.database.blobs import decompress


def exported_rows(path):
    """By table, with the bodies unpacked."""
    tables = {}
    for line in gzip.decompress(Path(path).read_bytes()).splitlines()[1:-1]:
        part = json.loads(line)
        for values in part["rows"]:
            row = dict(zip(part["columns"], values, strict=True))
            if "body" in row:
                row["body"] = decompress(base64.b64decode(row["body"])).decode()
            tables.setdefault(part["table"], []).append(row)
    return tables


def rows_of(api, folder):
    api.http.portal.call(write_archive, api.http.app.state.database, folder / "all.gz")
    return exported_rows(folder / "all.gz")


def all_text(api, folder):
    """An export's, and that of SQLite's files, with whatever is compressed in them."""
    found = [json.dumps(rows_of(api, folder), ensure_ascii=False).encode()]
    for path in Path(api.database).parent.glob(f"{Path(api.database).name}*") if "://" not in api.database else ():
        found.append(content := path.read_bytes())
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
            try:
                found.append(zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :][:9999]))
            except zstandard.ZstdError:
                continue
    return b"\n".join(found).decode(errors="replace").lower()

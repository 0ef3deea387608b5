"""Weight files made to order, and a check that one is refused."""

import io
import json
import struct
import zipfile

import pytest
import torch
import torchffi
from torchffi import call_op


def saved(value, **options):
    stream = io.BytesIO()
    torch.save(value, stream, **options)
    return stream.getvalue()


def refused(source, status, *mentions, **options):
    with pytest.raises(torchffi.Error) as failure:
        call_op("io::load", source, **options)
    assert failure.value.kind == status, failure.value
    for mention in mentions:
        assert mention in str(failure.value)


class Pipe(io.BytesIO):
    """A zip that is written to this has a descriptor after each record, as libtorch's do."""

    def seek(self, *_):
        raise OSError


def rezipped(content, compression=zipfile.ZIP_STORED, **replaced):
    stream = Pipe()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            data = replaced.get(name.split("/", 1)[1], old.read(name))
            if data is not None:
                new.writestr(name, data, compression)
    return stream.getvalue()


def with_pickle(pickled, value=None):
    return rezipped(saved(value), **{"data.pkl": pickled})


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data

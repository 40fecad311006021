"""Harmless pickles that show whether they were run: they leave an empty file."""

import base64
import io
import json
import pickle
import zipfile
from pathlib import Path

import torch


class LeavesMarker:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def plant(archive, marker, *names):
    """Put one in place of these attributes or members of a saved SB3 model."""
    with zipfile.ZipFile(archive) as old:
        members = {name: old.read(name) for name in old.namelist()}
    data = json.loads(members["data"])
    for name in names:
        if name in members:
            torch.save(LeavesMarker(marker), content := io.BytesIO())
            members[name] = content.getvalue()
        else:
            pickled = pickle.dumps(LeavesMarker(marker))
            data[name] = {":serialized:": base64.b64encode(pickled).decode()}
    with zipfile.ZipFile(archive, "w") as new:
        for name, content in (members | {"data": json.dumps(data)}).items():
            new.writestr(name, content)

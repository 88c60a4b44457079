"""The files that sites and their server exchange: JSON, with a version and a checksum.

They are text, so that a site can read all that it is about to send.
"""

import hashlib
import json
import os
from typing import Any

import numpy as np

from distlearn._checks import user_path

FORMAT = 1

Address = str | os.PathLike[str]


def checksum(content: dict[str, Any]) -> str:
    """Return the SHA-256 of the values, whatever the layout of their file."""
    return hashlib.sha256(_text(content).encode()).hexdigest()


def write(path: Address, kind: str, content: dict[str, Any]) -> None:
    """Save numbers, text, lists and arrays. Floats keep every bit."""
    body = {"distlearn": kind, "format": FORMAT, "content": content}
    user_path(path).write_text(_text(body | {"sha256": checksum(body)}) + "\n", "utf-8")


def read(path: Address, kind: str) -> dict[str, Any]:
    """Return the content of a whole file of this kind, with lists for its arrays."""
    raw = user_path(path).read_bytes()
    try:
        body = json.loads(raw)
        whole = isinstance(body, dict) and body.pop("sha256", None) == checksum(body)
    except ValueError:
        whole = False
    if not whole:
        raise ValueError(f"{path} is damaged, or is no {kind} that distlearn wrote.")
    if body["format"] > FORMAT:
        raise ValueError(
            f"{path} has format {body['format']}; upgrade distlearn to read it."
        )
    if body["distlearn"] != kind:
        raise ValueError(f"{path} is a {body['distlearn']}, and not a {kind}.")
    return body["content"]


def _text(content: dict[str, Any]) -> str:
    return json.dumps(content, sort_keys=True, default=np.ndarray.tolist)

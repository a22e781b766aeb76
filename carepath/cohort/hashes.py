"""The hash of an episode's content and files, wherever they lie."""

from collections.abc import Mapping

from carepath._util.hashing import digest
from carepath.cohort.episode import Episode

UNREAD = "unread:"


def hash_of(episode: Episode, fingerprints: Mapping[int, str]) -> str:
    """`fingerprints` go by place in the timeline. One is empty if its scan is not yet hashed."""
    data, read = episode.as_data(), all(fingerprints.values())
    for index, fingerprint in fingerprints.items():
        data["timeline"][index] |= {"path": fingerprint if read else "", "mask": None}
    return digest(data) if read else UNREAD + digest(data)


def unread_hash(episode: Episode) -> str:
    """Of everything but its scans."""
    return hash_of(episode, {i: "" for i, entry in enumerate(episode.timeline) if entry.path})

"""Makes an unpacked image the root of a sandbox, without following a link out of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ghconv.domain.errors import WorkspaceError

_TOP = Path("/")
_NOT_THE_IMAGES = ("dev", "proc", "sandbox", "sys", "tmp")
_MOST_LINKS = 40


@dataclass(frozen=True)
class Image:
    id: str
    """Changes with the image's content, under whatever name."""
    root: Path
    variables: Mapping[str, str]

    def place_of(self, path: Path) -> Path:
        """Returns where a path leads inside the image. The host would take a link to mean its own files."""
        if path.parts[1] in _NOT_THE_IMAGES:
            return path
        place, left, links = _TOP, list(path.parts), 0
        astray = WorkspaceError(f"in sandbox.image, {path} is a link to no place of the image's own")
        while left:
            name = left.pop(0)
            step = place.parent if name == ".." else place / name
            if links > _MOST_LINKS or (place == _TOP and name in _NOT_THE_IMAGES):
                raise astray
            if name.startswith("/"):
                place = _TOP
            elif self.on_disk(step).is_symlink():
                left[:0] = self.on_disk(step).readlink().parts
                links += 1
            else:
                place = step
        if place == _TOP:
            raise astray
        return place

    def on_disk(self, place: Path) -> Path:
        return self.root.joinpath(*place.parts[1:])

    def mounts(self, source: str, beneath: Sequence[Path]) -> list[str]:
        """Mounts the image to be read, and leaves room for the host's paths that are to be mounted `beneath`.

        No mount point can be made in a folder that is read-only. So the top is put together entry by entry,
        and so is each folder on the way to a mount point that the image lacks. `source` stands for `root`.
        """
        places = {self.place_of(path): path for path in beneath if path.parts[1] not in _NOT_THE_IMAGES}
        lacking = {place for place, path in places.items() if not _are_alike(self.on_disk(place), path)}
        opened = {folder for place in lacking for folder in place.parents}
        left_out = lacking | {_TOP / name for name in _NOT_THE_IMAGES}

        def entries(folder: Path) -> Iterator[str]:
            for entry in sorted(self.on_disk(folder).iterdir()):
                place = folder / entry.name
                if place in left_out:
                    continue
                if entry.is_symlink():
                    yield from ("--symlink", str(entry.readlink()), str(place))
                elif place not in opened:
                    yield from ("--ro-bind", f"{source}{place}", str(place))
                elif entry.is_dir():
                    yield from entries(place)

        return list(entries(_TOP))


def _are_alike(one: Path, other: Path) -> bool:
    return one.exists() and one.is_dir() == other.is_dir()

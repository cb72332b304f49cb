"""Choosing the targets and operations for an image and its companions. Changes no file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path

from desktop.engine.common.file_names import (
    MAX_FILE_NAME_BYTES,
    count_bytes,
    fold_name,
    truncate_to_bytes,
)
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.sorting.companions import CompanionIndex, FileName, parse_file_name
from desktop.engine.sorting.journal import Action, JournalEntry, SortJournal
from desktop.engine.sorting.output_index import OutputIndex


@dataclass(frozen=True, slots=True)
class GroupPlan:
    target: str
    """The image's."""
    entries: list[JournalEntry]
    """Empty if every file is in place already."""
    companions: list[tuple[Path, str]]
    """The source and target of each companion that has an entry."""


@dataclass(frozen=True, slots=True)
class _Member:
    """An image or a companion. A list of members starts with the image."""

    path: Path
    file_name: FileName
    digest: str
    leaves_source: bool


class SortPlanner:
    """Assumes that each plan is carried out, in order."""

    def __init__(self, index: OutputIndex, journal: SortJournal) -> None:
        self._index = index
        self._get_companion_index = cache(CompanionIndex)
        self._departed_paths: set[str] = set()
        self._current_targets = {entry.target for entry in journal.entries}
        # Resuming each name's numbering avoids quadratic time when many files share a name.
        self._first_numbers: dict[tuple[str, str], int] = {}

    def plan_group(self, image_path: Path, directory_name: str, *, move: bool) -> GroupPlan:
        """`image_path` must be in a resolved directory."""
        members = self._list_members(image_path, move)
        copies = self._find_copies(members)
        if copies and copies[image_path].startswith(f"{directory_name}/"):
            targets = _make_targets(members, directory_name, _get_stem(copies[image_path]))
            return self._create_plan(members, targets, {})
        if copies:  # The label has changed since an earlier sort made the copies.
            for member in self._list_added_companions(copies):
                members.append(member)
                copies[member.path] = member.path.relative_to(self._index.root).as_posix()
        targets = self._choose_targets(members, directory_name, can_adopt=not (move or copies))
        return self._create_plan(members, targets, copies)

    def _list_members(self, image_path: Path, move: bool) -> list[_Member]:
        image_name = parse_file_name(image_path.name)
        members = [_Member(image_path, image_name, compute_file_digest(image_path), move)]
        for file_name in self._get_companion_index(image_path.parent).find_companions(image_name):
            path = image_path.with_name(file_name.name)
            if path.exists() and str(path) not in self._departed_paths:
                leaves_source = move and not (
                    path.is_symlink() or self._is_shared(path, image_path)
                )
                members.append(_Member(path, file_name, compute_file_digest(path), leaves_source))
        return members

    def _is_shared(self, companion_path: Path, image_path: Path) -> bool:
        """Whether another image that pairs with the companion is still in its directory."""
        companion_index = self._get_companion_index(companion_path.parent)
        return any(
            path != image_path and str(path) not in self._departed_paths
            for path in companion_index.list_images(companion_path.name)
        )

    def _find_copies(self, members: Sequence[_Member]) -> dict[Path, str]:
        """The targets of an earlier sort's copies. Empty if one differs from its original."""
        image_copy = self._index.find_copy(members[0].path, members[0].digest)
        if image_copy is None:
            return {}
        targets = _make_targets(members, image_copy.partition("/")[0], _get_stem(image_copy))
        copies = {members[0].path: image_copy}
        for member, target in zip(members[1:], targets[1:], strict=True):
            if self._is_reusable(member, target, can_adopt=True):
                copies[member.path] = target
            elif self._index.is_occupied(target):
                return {}
        return copies

    def _list_added_companions(self, copies: dict[Path, str]) -> list[_Member]:
        """Companions that exist only next to the image's copy, such as an editor's new sidecar."""
        image_copy, *companion_copies = (self._index.root / target for target in copies.values())
        members = self._list_members(image_copy, move=False)[1:]
        return [member for member in members if member.path not in companion_copies]

    def _choose_targets(
        self, members: Sequence[_Member], directory_name: str, *, can_adopt: bool
    ) -> list[str]:
        """With `can_adopt`, an identical file that is no other file's copy counts as the copy."""
        shared_stems = [
            _get_stem(target)
            for member in members[1:]
            if (target := self._index.find_copy(member.path, member.digest))
            and target.startswith(f"{directory_name}/")
        ]
        stems = chain(shared_stems, self._generate_stems(members, directory_name))
        while True:
            stem = next(stems)
            targets = _make_targets(members, directory_name, stem)
            occupied = [
                (member, target)
                for member, target in zip(members, targets, strict=True)
                if self._index.is_occupied(target)
            ]
            if all(self._is_reusable(*pair, can_adopt=can_adopt) for pair in occupied) and (
                occupied or not self._would_mispair(members, directory_name, stem)
            ):
                return targets

    def _generate_stems(self, members: Sequence[_Member], directory_name: str) -> Iterator[str]:
        """Yield `a`, `a-2`, `a-3`, ..., each short enough for every member's suffix."""
        image_name = members[0].file_name
        key = (directory_name, image_name.name)
        for number in count(self._first_numbers.get(key, 1)):
            if number == 1:
                yield image_name.stem
                continue
            self._first_numbers[key] = number
            suffix_bytes = max(count_bytes(member.file_name.suffix) for member in members)
            max_bytes = MAX_FILE_NAME_BYTES - suffix_bytes - len(f"-{number}")
            yield f"{truncate_to_bytes(image_name.stem, max_bytes)}-{number}"

    def _is_reusable(self, member: _Member, target: str, *, can_adopt: bool) -> bool:
        return self._index.is_copy(target, member.path, member.digest) or (
            can_adopt and self._index.is_unclaimed_copy(target, member.path, member.digest)
        )

    def _would_mispair(self, members: Sequence[_Member], directory_name: str, stem: str) -> bool:
        """Whether `stem` would pair one photo's image with another photo's companion."""
        return any(
            (len(members) > 1 or occupant.is_companion)
            and not self._is_sibling(f"{directory_name}/{occupant.name}", members[0])
            for occupant in self._index.list_occupants(directory_name, stem)
        )

    def _is_sibling(self, target: str, image: _Member) -> bool:
        """Whether `target` came from the image's directory, where it had the image's stem."""
        if (original := self._index.get_original(target)) is None:
            return False
        path = Path(original)
        return (
            path.parent == image.path.parent
            and fold_name(parse_file_name(path.name).stem) == fold_name(image.file_name.stem)
            # Cameras reuse names, so a file that an earlier sort moved may be another photo.
            and (target in self._current_targets or path.exists())
        )

    def _create_plan(
        self, members: Sequence[_Member], targets: Sequence[str], old_copies: dict[Path, str]
    ) -> GroupPlan:
        """`old_copies` are in another label's directory, and move with the image."""
        entries, companions = [], []
        for member, target in zip(members, targets, strict=True):
            member_entries = self._create_entries(member, target, old_copies, members[0].path)
            entries += member_entries
            if member_entries and member is not members[0]:
                companions.append((member.path, target))
            if not member_entries:  # The index still has to record whose copy the target is.
                self._index.add_entry(JournalEntry("copy", str(member.path), target, member.digest))
            for entry in member_entries:
                self._index.add_entry(entry)
        self._departed_paths.update(entry.source for entry in entries if entry.action != "copy")
        self._current_targets.update(targets)
        return GroupPlan(targets[0], entries, companions)

    def _create_entries(
        self, member: _Member, target: str, old_copies: dict[Path, str], image_path: Path
    ) -> list[JournalEntry]:
        def create_entry(action: Action, source: Path, original: str | None = None) -> JournalEntry:
            return JournalEntry(action, str(source), target, member.digest, original=original)

        is_copied, entries = self._index.is_occupied(target), []
        if member.path in old_copies and (
            member.path == image_path
            or not self._index.has_other_image(old_copies[image_path], member.file_name)
        ):
            old_copy = self._index.root / old_copies[member.path]
            action: Action = "remove" if is_copied else "move"
            entries.append(create_entry(action, old_copy, str(member.path)))
            is_copied = True
        if not is_copied:
            entries.append(create_entry("move" if member.leaves_source else "copy", member.path))
        elif member.leaves_source:
            entries.append(create_entry("remove", member.path))
        return entries


def _make_targets(members: Sequence[_Member], directory_name: str, stem: str) -> list[str]:
    is_renamed = stem != members[0].file_name.stem
    return [
        f"{directory_name}/{name.replace_stem(stem) if is_renamed else name.name}"
        for name in (member.file_name for member in members)
    ]


def _get_stem(target: str) -> str:
    return parse_file_name(target.partition("/")[2]).stem

"""Putting pictures into splits such that no two which belong together are on different sides."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from hmdnet.data.dataset import SPLITS, Sample, SplitName
from hmdnet.data.duplicates import Link, groups_of
from hmdnet.data.videos import in_time

SHARES: dict[SplitName, float] = {"train": 0.7, "val": 0.15, "test": 0.15}
_LARGE_GROUP = 0.005  # of all pictures; smaller ones even out by chance
_SHORTEST_TO_CUT = 40


class Splitter:
    """Near-duplicates are `links`. Pictures with the same key, other than None, are all linked to each other."""

    def __init__(self, samples: Sequence[Sample], links: list[Link], keys: Sequence[Hashable | None]) -> None:
        self._samples, self._keys = samples, keys
        self._neighbours: dict[int, list[int]] = defaultdict(list)
        for first, second in links:
            self._neighbours[first].append(second)
            self._neighbours[second].append(first)
        self._by_key: dict[Hashable, list[int]] = defaultdict(list)
        for index, key in enumerate(keys):
            if key is not None:
                self._by_key[key].append(index)
        self._links = links + [pair for members in self._by_key.values() for pair in pairwise(members)]
        self._key_sides: dict[Hashable, set[SplitName]] = defaultdict(set)
        self._counts: Counter[tuple[bool, SplitName]] = Counter()  # by whether the picture has a marker
        self.sides: dict[int, SplitName] = {}
        self.bridges: dict[int, list[SplitName]] = {}  # the pictures that were left out, and the splits they touch

    def draw(self, known: dict[int, SplitName], lots: Sequence[str]) -> None:
        """Keep the `known` sides, let new pictures follow their duplicates, and deal out the other groups."""
        for index, side in known.items():
            self._place(index, side)
        self._spread(known)

        unplaced = [
            index for index in range(len(self._samples)) if index not in self.sides and index not in self.bridges
        ]
        free = set(unplaced)
        numbers = groups_of(len(self._samples), [link for link in self._links if free.issuperset(link)])
        groups = defaultdict(list)
        for index in unplaced:
            groups[numbers[index]].append(index)
        lot = {number: min(lots[index] for index in members) for number, members in groups.items()}
        left = Counter(self._is_marked(members) for members in groups.values())
        for number in sorted(groups, key=lambda number: (-len(groups[number]), lot[number])):
            members = groups[number]
            marked = self._is_marked(members)
            choices = [side for side in SPLITS if all(side in self._samples[index].splits for index in members)]
            if not self._cut(members, choices):
                side = self._choose(len(members), marked, left[marked], choices, lot[number])
                for index in members:
                    self._place(index, side)
            left[marked] -= 1

    def leaks(self) -> list[tuple[int, int]]:
        """Each held-out picture that belongs with one of an earlier split, and that one."""
        placed = [link for link in self._links if link[0] in self.sides and link[1] in self.sides]
        numbers = groups_of(len(self._samples), placed)
        first: dict[int, int] = {}
        leaks = []
        for index in sorted(self.sides, key=lambda index: (SPLITS.index(self.sides[index]), index)):
            earliest = first.setdefault(numbers[index], index)
            if self.sides[earliest] != self.sides[index]:
                direct = (other for other in self._neighbours[index] if self.sides.get(other) == self.sides[earliest])
                leaks.append((index, next(direct, earliest)))
        return leaks

    def _spread(self, placed: Iterable[int]) -> None:
        waiting, visited_keys = deque(placed), set()
        while waiting:
            source = waiting.popleft()
            key = self._keys[source]
            for index in self._neighbours[source] + ([] if key in visited_keys else self._by_key.get(key, [])):
                if index not in self.sides and index not in self.bridges:
                    sides = self._touched(index)
                    if len(sides) > 1:
                        self.bridges[index] = sides
                    elif sides:
                        self._place(index, sides[0])
                        waiting.append(index)
            visited_keys.add(key)

    def _touched(self, index: int) -> list[SplitName]:
        """Only among the splits that the picture may go to: any other leak is the dataset's own."""
        sides = {self.sides.get(other) for other in self._neighbours[index]} | self._key_sides[self._keys[index]]
        return [side for side in self._samples[index].splits if side in sides]

    def _choose(self, size: int, marked: bool, groups_left: int, choices: list[SplitName], lot: str) -> SplitName:
        empty = [side for side in choices if not self._counts[marked, side]]
        if groups_left <= len(empty):
            return empty[0]
        shares = {side: SHARES[side] for side in choices}
        shares["train"] = 1 - sum(shares.values()) + shares["train"]
        if size > _LARGE_GROUP * len(self._samples):
            return min(choices, key=lambda side: (self._counts[marked, side] + size / 2) / shares[side])
        # By the picture alone, so that two clones which meet it separately agree.
        chance = int.from_bytes(hashlib.sha256(lot.encode()).digest()[:4]) / 2**32
        return choices[int(np.searchsorted(np.cumsum(list(shares.values()))[:-1], chance))]

    def _cut(self, members: list[int], choices: list[SplitName]) -> bool:
        """A video too long even for train is cut by time, without the frames at the seams. Returns whether it was."""
        if len(members) <= SHARES["train"] * len(self._samples) or any(self._keys[one] is not None for one in members):
            return False
        held_out = [side for side in choices[1:] for _ in range(round(SHARES[side] * len(members)))]
        wanted = choices[:1] * (len(members) - len(held_out)) + held_out
        sides: dict[int, SplitName] = {}
        seams = {}
        for index, side in zip(sorted(members, key=lambda one: in_time(self._samples[one].name)), wanted, strict=True):
            if touched := {sides[other] for other in self._neighbours[index] if other in sides} - {side}:
                seams[index] = [*sorted(touched), side]
            else:
                sides[index] = side
        if len(members) < _SHORTEST_TO_CUT or 2 * len(seams) >= len(held_out):
            return False
        for index, side in sides.items():
            self._place(index, side)
        self.bridges |= seams
        return True

    def _is_marked(self, members: list[int]) -> bool:
        return any(self._samples[index].labels.counted for index in members)

    def _place(self, index: int, side: SplitName) -> None:
        self.sides[index] = side
        self._counts[self._samples[index].labels.counted > 0, side] += 1
        if self._keys[index] is not None:
            self._key_sides[self._keys[index]].add(side)

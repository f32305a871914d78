"""The keys and values of what is written so far, held in place from one step to the next."""

import torch
from torch import Tensor

#: Tokens by which the room grows.
_ROOM = 16


class KVCache:
    """Each row has a slot, and the first slots are those in use. A row is copied only if it forks or fills a gap."""

    def __init__(self, blocks: int, rows: int, heads: int, size: int, like: Tensor) -> None:
        #: For each block: [2, slots, heads, room, size].
        self._held = [like.new_empty(2, rows, heads, 0, size) for _ in range(blocks)]
        self.tokens = 0
        #: The slot of each row, and the row of each slot.
        self.slots = self.rows = torch.arange(rows)

    def keep(self, parents: Tensor) -> None:
        """New rows, each of which goes on from its parent."""
        sources, count = self.slots[parents].tolist(), len(parents)
        stays = {slot: row for row, slot in enumerate(sources) if slot < count}
        movers = [row for row, slot in enumerate(sources) if stays.get(slot) != row]
        gaps = [slot for slot in range(count) if slot not in stays]
        if count > self._held[0].shape[1]:
            self._resize(count, self._held[0].shape[3])
        if movers:
            origins, targets = torch.tensor([sources[row] for row in movers]), torch.tensor(gaps)
            for held in self._held:
                written = held[:, :, :, : self.tokens]
                written[:, targets] = written[:, origins]
        row_of = stays | dict(zip(gaps, movers, strict=True))
        self.rows = torch.tensor([row_of[slot] for slot in range(count)])
        self.slots = self.rows.argsort()

    def advance(self) -> None:
        """Makes room for one more token, which `write` must then fill in each block."""
        if self.tokens == self._held[0].shape[3]:
            self._resize(len(self.rows), self.tokens + _ROOM)
        self.tokens += 1

    def write(self, block: int, keys: Tensor, values: Tensor) -> Tensor:
        """Takes the newest token's, by slot. Gives all that is held: [2, slots, heads, tokens, size]."""
        written = self._held[block][:, : len(self.rows), :, : self.tokens]
        written[0, :, :, -1], written[1, :, :, -1] = keys, values
        return written

    def _resize(self, slots: int, room: int) -> None:
        for block, old in enumerate(self._held):
            new = self._held[block] = old.new_empty(2, slots, old.shape[2], room, old.shape[4])
            new[:, : len(self.rows), :, : self.tokens] = old[:, : len(self.rows), :, : self.tokens]

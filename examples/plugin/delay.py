"""Uses the plug-in's queue: wick run delay.py steps=5 --library plugin.so"""

import torch
from torch import Tensor


def main(steps: int = 5) -> Tensor:
    """Gives back each of 1, 2, 3... two steps after it went in, and adds up what came back."""
    queue = torch.classes.example.Queue()
    total = torch.zeros([1])
    for step in range(steps):
        queue.push(torch.full([1], step + 1.0))
        if queue.size() > 2:
            total += queue.pop()
    return total

"""Modules that run and are wrong. Each kind was reported in a public repository; the code is ours.

`Class(bug=False)` is the mended twin. A docstring gives the input and the rule to report.
"""

import torch
from torch import nn


class NormSeesTheFuture(nn.Module):
    """4,3,16, causal 2:2. future-leak, at norm."""

    def __init__(self, bug=True):
        super().__init__()
        self.conv, self.head = nn.Conv1d(3, 8, 3, padding=2), nn.Conv1d(8, 2, 1)
        self.norm = nn.GroupNorm(1, 8) if bug else nn.Identity()

    def forward(self, x):
        return self.head(self.norm(self.conv(x)[:, :, :-2]).relu())


class SequenceFirst(nn.Module):
    """4,10,16. batch-leak, at encoder."""

    def __init__(self, bug=True):
        super().__init__()
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=not bug)

    def forward(self, x):
        return self.encoder(x)


class ViewForTranspose(nn.Module):
    """4,3,12. scrambled-axes."""

    def __init__(self, bug=True):
        super().__init__()
        self.bug, self.conv, self.head = bug, nn.Conv1d(3, 8, 1), nn.Linear(8, 2)

    def forward(self, x):
        h = self.conv(x).relu()
        return self.head(h.view(-1, 12, 8) if self.bug else h.transpose(1, 2))


class SoftmaxOfOne(nn.Module):
    """4,10,6. dead-parameters, at score."""

    def __init__(self, bug=True):
        super().__init__()
        self.axis, self.score = 2 if bug else 1, nn.Linear(6, 1, bias=False)
        self.head = nn.Linear(6, 3)

    def forward(self, x):
        return self.head((x * torch.softmax(self.score(x), self.axis)).sum(1))


class PlainList(nn.Module):
    """4,6. unregistered-parameters, at hidden."""

    def __init__(self, bug=True):
        super().__init__()
        self.hidden = (list if bug else nn.ModuleList)([nn.Linear(6, 16), nn.Linear(16, 16)])
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        for layer in self.hidden:
            x = layer(x).relu()
        return self.head(x)


class NormOfOne(nn.Module):
    """4,6. constant-output, at norm."""

    def __init__(self, bug=True):
        super().__init__()
        self.head, self.norm = nn.Linear(6, 1), nn.LayerNorm(1) if bug else nn.Identity()

    def forward(self, x):
        return self.norm(self.head(x))

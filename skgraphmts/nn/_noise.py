"""Dropout and augmentation."""

import torch
from torch import Tensor
from torch.nn import functional

_LEVELS = 2**16
_N_KNOTS = 5


def apply_dropout(h: Tensor, rate: float, training: bool) -> Tensor:
    """Zero a fraction `rate` of `h` and rescale the rest, like torch's dropout.

    On the CPU, torch's implementation costs as much as a graph layer, since it draws a random
    number for each value. This function uses each 64-bit draw for four values.
    """
    if not (training and rate):
        return h
    if not h.is_cpu:
        return functional.dropout(h, rate)
    n_dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    draws = torch.empty(-(-h.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    levels = draws.view(torch.int16)[: h.numel()].view(h.shape).to(h.dtype)
    return h * levels.ge_(n_dropped - _LEVELS // 2).mul_(_LEVELS / (_LEVELS - n_dropped))


def add_noise(values: Tensor, std: float) -> Tensor:
    """Add Gaussian noise with the standard deviation `std` to `values`."""
    return values.add(torch.randn_like(values), alpha=std) if std else values


def warp_time(nodes: Tensor, features: range, amount: float) -> Tensor:
    """Shift and rescale in time the series in `features`, equally for all channels of a case.

    The shift is up to `amount` of the length, and the rescaling moves the ends by up to the same
    amount. The series is padded with its edge values.
    """
    length = len(features)
    if not amount or length < 2:
        return nodes
    draws = nodes.new_empty(2, len(nodes), 1, 1).uniform_(-amount * length, amount * length)
    steps = torch.arange(length, device=nodes.device)
    times = steps + draws[0] + draws[1] * torch.linspace(-1, 1, length, device=nodes.device)
    index = times.round_().clamp_(0, length - 1).long().expand(-1, nodes.shape[1], -1)
    warped = nodes[..., features.start : features.stop].gather(2, index)
    if length == nodes.shape[2]:
        return warped
    return nodes.slice_scatter(warped, 2, features.start, features.stop)


def augment_series(series: Tensor, warp: float, gain: float) -> Tensor:
    """Warp time smoothly, equally for all channels, and scale each channel about its mean.

    Five evenly spaced knots move with a standard deviation of `warp` times the length. The gains
    have a standard deviation of `gain`, and preserve the channel means.
    """
    batch, _, length = series.shape
    if warp and length > 1:
        knots = series.new_empty(batch, 1, _N_KNOTS).normal_(0, warp * length)
        shifts = functional.interpolate(knots, length, mode="linear", align_corners=True)
        times = (torch.arange(length, device=series.device) + shifts).clamp_(0, length - 1)
        before = times.floor().clamp_(max=length - 2)
        index = before.long().expand_as(series)
        series = series.gather(2, index).lerp(series.gather(2, index + 1), times - before)
    if gain:
        gains = series.new_empty(*series.shape[:2], 1).normal_(0, gain)
        series = series + gains * (series - series.mean(2, keepdim=True))
    return series


def drop_cases(values: Tensor, rate: float) -> Tensor:
    """Set all `values` of a random fraction `rate` of the cases to 0."""
    return values * (torch.rand(len(values), 1, 1, device=values.device) >= rate)

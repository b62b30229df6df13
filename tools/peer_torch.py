"""The workloads in PyTorch: eager, or compiled and replayed as one CUDA graph."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch

from workloads import (
    DECAY,
    LOW_RATE,
    MOMENTUM,
    ROWS,
    Array,
    Network,
    Workload,
    median_seconds,
    padded,
)

Compiler = Callable[[Callable[..., Array]], Callable[..., Array]]

# Each kind gives its units' means, and a draw.


def binary(_: Workload, inputs: Array) -> tuple[Array, Array]:
    means = torch.sigmoid(inputs)
    return means, torch.rand_like(means) < means


def gaussian(_: Workload, inputs: Array) -> tuple[Array, Array]:
    return inputs, inputs + torch.randn_like(inputs)


def categorical(job: Workload, inputs: Array) -> tuple[Array, Array]:
    groups = inputs[:, : job.visible].reshape(len(inputs), job.columns, job.categories)
    running = groups.softmax(2).cumsum(2)
    chosen = (running[..., :-1] < torch.rand_like(running[..., :1])).sum(2, keepdim=True)
    one_hot = (chosen == torch.arange(job.categories, device=inputs.device)).flatten(1)
    return None, torch.nn.functional.pad(one_hot, (0, inputs.shape[1] - job.visible))


def drelu(_: Workload, inputs: Array) -> tuple[Array, Array]:
    """With curvatures of 1 and a threshold of 0.1, which are not learned."""
    centres = torch.stack([inputs, -inputs]) - 0.1
    masses = torch.special.ndtr(centres)
    cumulants = masses.log() + centres**2 / 2
    above = torch.sigmoid(cumulants[0] - cumulants[1])
    sizes = centres + torch.exp(-cumulants) / math.sqrt(2 * math.pi)
    side, quantile = torch.rand_like(centres).clamp(min=1e-7)
    up = side < above
    tail = quantile * torch.where(up, masses[0], masses[1])
    size = torch.where(up, centres[0], centres[1]) - math.sqrt(2) * torch.erfinv(2 * tail - 1)
    return above * sizes[0] - (1 - above) * sizes[1], torch.where(up, size, -size)


KINDS = {kind.__name__: kind for kind in (binary, gaussian, categorical, drelu)}


def adam_step(params: list[Array], grads: list[Array], moments: list[tuple[Array, Array]]) -> None:
    for param, grad, (first, second) in zip(params, grads, moments, strict=True):
        first.lerp_(grad, 1 - MOMENTUM), second.lerp_(grad * grad, 0.001)
        param.addcdiv_(first, second.sqrt().add_(1e-8), value=LOW_RATE)


def zero_moments(params: list[Array]) -> list[tuple[Array, Array]]:
    return [(torch.zeros_like(param), torch.zeros_like(param)) for param in params]


def rbm_update(job: Workload, low: torch.dtype, compiled: Compiler) -> Callable[[], object]:
    exact = low == torch.float32
    n_v, n_h = (job.visible, job.hidden) if exact else (padded(job.visible), padded(job.hidden))

    def respond(kind: str, inputs: Array) -> tuple[Array, Array]:
        means, states = KINDS[kind](job, inputs)
        return means, states.to(low)

    bias = math.log(job.density / (1 - job.density)) if job.visible_kind == "binary" else 0.0
    w, a, b = 0.01 * torch.randn(n_v, n_h), torch.full((n_v,), bias), torch.zeros(n_h)
    data = torch.cat([respond(job.visible_kind, a.expand(ROWS // 20, -1))[1] for _ in range(20)])
    rows = torch.randperm(ROWS)[: job.batch]
    moments = zero_moments([w, a, b])
    dw, da, db = (first for first, _ in moments)
    w_low = w.to(low)
    chains = torch.zeros(job.batch, n_h, dtype=low)

    def start() -> tuple[Array, Array, Array]:
        v0 = data[rows]
        inputs = v0 @ w_low + b
        if job.persistent and job.hidden_kind == "binary":
            return v0, torch.sigmoid(inputs).to(low), chains
        p0, h0 = respond(job.hidden_kind, inputs)
        return v0, p0.to(low), (chains if job.persistent else h0)

    def sweeps(h: Array, count: int) -> tuple[Array, Array, Array]:
        for _ in range(count):
            v = respond(job.visible_kind, h @ w_low.T + a)[1]
            p, h = respond(job.hidden_kind, v @ w_low + b)
        return v, p.to(low), h

    def finish(v0: Array, p0: Array, h: Array) -> None:
        v, p, h = sweeps(h, 1)
        if job.persistent:
            chains.copy_(h)
        gw = torch.addmm(v0.T @ p0, v.T, p, alpha=-1)
        ga, gb = (v0 - v).mean(0), (p0 - p).mean(0)
        if job.adam:
            grads = [gw.float() / job.batch - DECAY * w, ga.float(), gb.float()]
            adam_step([w, a, b], grads, moments)
        else:
            dw.mul_(MOMENTUM).add_(gw, alpha=job.rate / job.batch).add_(w, alpha=-job.rate * DECAY)
            da.mul_(MOMENTUM).add_(ga, alpha=job.rate)
            db.mul_(MOMENTUM).add_(gb, alpha=job.rate)
            w.add_(dw), a.add_(da), b.add_(db)
        if not exact:
            w_low.copy_(w)

    if job.k == 1:
        return compiled(lambda: finish(*start()))

    # Compiling all k sweeps as one graph takes minutes, so they are compiled in equal chunks.
    chunk = next(n for n in range(12, 0, -1) if (job.k - 1) % n == 0)
    first, middle, last = compiled(start), compiled(lambda h: sweeps(h, chunk)[2]), compiled(finish)

    def whole() -> None:
        v0, p0, h = first()
        for _ in range((job.k - 1) // chunk):
            h = middle(h)
        last(v0, p0, h)

    return whole


def network_update(job: Network, low: torch.dtype, compiled: Compiler) -> Callable[[], object]:
    data = (torch.rand(ROWS, job.layers[0]) < job.density).to(low)
    targets = torch.eye(job.layers[-1])[torch.randint(job.layers[-1], (ROWS,))]
    rows = torch.randperm(ROWS)[: job.batch]
    weights = [0.01 * torch.randn(shape) for shape in pairwise(job.layers)]
    biases = [torch.zeros(units) for units in job.layers[1:]]
    moments = zero_moments(weights + biases)

    def whole() -> None:
        rounded, values = [w.to(low) for w in weights], [data[rows]]
        for w, b in zip(rounded[:-1], biases, strict=False):
            values.append(torch.sigmoid(values[-1] @ w + b).to(low))
        errors = [(targets[rows] - (values[-1] @ rounded[-1] + biases[-1]).softmax(1)) / job.batch]
        for w, x in zip(rounded[:0:-1], values[:0:-1], strict=True):
            errors.insert(0, (errors[0].to(low) @ w.T).float() * x * (1 - x))
        grads = [(x.T @ e.to(low)).float() for x, e in zip(values, errors, strict=True)]
        adam_step(weights + biases, grads + [e.sum(0) for e in errors], moments)

    return compiled(whole)


def seconds(job: Workload | Network, peer: str) -> float:
    torch.set_default_device("cpu" if peer == "cpu" else "cuda")
    torch.compiler.reset()
    eager = peer in ("eager", "cpu")
    mode = "max-autotune-no-cudagraphs" if peer == "autotune" else "default"

    def compiled(function: Callable[..., Array]) -> Callable[..., Array]:
        result: Callable[..., Array] = function if eager else torch.compile(function, mode=mode)
        return result

    low = torch.float32 if eager else torch.bfloat16
    if isinstance(job, Network):
        update = network_update(job, low, compiled)
    else:
        update = rbm_update(job, low, compiled)
    if eager:
        return median_seconds(update, (torch.cpu if peer == "cpu" else torch.cuda).synchronize)

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            update()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        update()
    return median_seconds(graph.replay, torch.cuda.synchronize)

"""What the analysis of reads costs: python benchmarks/analysis.py"""

import json
import tracemalloc
from functools import partial

from run import TRACK, best, ratio
from support.helpers import chain, generated

from neurarch_bench.interop.check import Options, check
from neurarch_bench.tracks.design.families import families_of
from neurarch_bench.tracks.design.families.decoders import Decoder
from neurarch_bench.tracks.design.families.kit import Net, rebuild


def grading(count, **split):
    jobs = [(task, json.dumps(task.reference)) for task in generated(count, **split)]
    return lambda: [TRACK.grade(task, reply) for task, reply in jobs]


def decoder():
    shape = Decoder(128_256, 131_072, 4096, 32, 128, 8, 14_336, False, "blocks")
    return shape.build(*[{"numLayers": 1, "windowSize": 4096}, {"numLayers": 1}] * 16).graph()


def unet():
    net, taken, skips = Net(), 3, []

    def block(name, taken, given):
        for number in (1, 2):
            net.conv(f"{name}_conv{number}", taken if number == 1 else given, given, 3)
            net.add(f"{name}_act{number}", "relu")
        return given

    net.input("image", 3, 512, 512)
    for width in (64, 128, 256, 512):
        taken = block(f"down{width}", taken, width)
        skips.append((net.last, width))
        net.add(f"pool{width}", "maxpool2d", kernelSize=2)
    taken = block("middle", taken, 1024)
    for skip, width in reversed(skips):
        sizes = {"inChannels": taken, "outChannels": width, "kernelSize": 2, "stride": 2}
        net.add(f"up{width}", "transposeConv2d", **sizes)
        net.add(f"join{width}", "concatenate", skip, net.last)
        taken = block(f"up{width}", 2 * width, width)
    net.conv("head", taken, 2, 1)
    net.output(2, 512, 512)
    return net.graph()


def peak_mib(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def figures():
    shared = tuple(families_of(1))
    old, new = (grading(480, families=shared, edition=edition) for edition in (1, 2))
    yield "grading in edition 2, over edition 1, on the families of both", ratio(new, old)
    yield "the same, on 480 tasks of each edition's default mix", ratio(grading(480), old)
    for name, graph, options in [
        ("a decoder of 128k tokens", decoder(), Options(causal="1:1", reads="auto")),
        ("a U-Net on 512 x 512", unet(), Options(reads="auto")),
    ]:
        work = partial(check, graph.to_json(), name, options)
        assert "reads" in work()[0] and not work()[0]["findings"]
        yield f"checking {name}, over one second", best(work, 3)
        yield "its peak of memory, over 200 MiB", peak_mib(work) / 200
    rolls = [(f"roll{i}", "roll", {"dim": 1, "shift": 1}) for i in range(2000)]
    reply = json.dumps(rebuild(chain([1, 100_000, 8], *rolls)))
    refusal = partial(TRACK.grade, TRACK.find("e2:kv-budget/7/0"), reply)
    assert "too-complex" in [failure.category for failure in refusal().failures]
    yield "refusing a reply past the limit of work, over one second", best(refusal, 3)


if __name__ == "__main__":
    for name, figure in figures():
        print(f"{figure:7.2f}  {name}", flush=True)

"""Where the firmware's time and heap go on the emulated chip, by function and by module."""

import argparse
import statistics
from collections import defaultdict

from benchmarks.chip_heap import heap_by_owner
from benchmarks.chip_run import ChipRun
from benchmarks.chip_trace import Record, Trace


def _layer(name: str) -> str:
    return ".".join(name.split(".")[:2])


def _print_heap(trace: Trace, only: str) -> None:
    interpreter = trace.interpreter
    totals, pools = heap_by_owner(trace), interpreter.heap_pools()
    used, room = (sum(interpreter.word(pool, index) for pool in pools) for index in (3, 2))
    print(f"\nheap free after a collection: {interpreter.free_bytes() / 1000:.1f} kB")
    print(f"qstrs: {used}, in {len(pools)} pools with room for {room}")
    print(f"\n{'kB':>7}{'code':>7}{'objects':>8}")
    modules = sorted({module for module, _ in totals})
    for layer in dict.fromkeys(map(_layer, modules)):
        members = [module for module in modules if _layer(module) == layer]
        listed = [each for each in members if only and only in each] if len(members) > 1 else []
        for name, parts in {layer: members, **{f"    {m}": [m] for m in listed}}.items():
            code, objects = (
                sum(totals[m, kind] for m in parts) / 1e3 for kind in ("code", "objects")
            )
            print(f"{code + objects:7.1f}{code:7.1f}{objects:8.1f}  {name}")


def _print_time(trace: Trace, record: Record, only: str, most: int) -> None:
    ticks = len(record.periods)
    print(f"{ticks} ticks, ms{'mean':>16}{'worst':>7}")
    for part in ("total", "control", "collection", "spare_time_work"):
        each = [getattr(period, part) for period in record.periods]
        print(f"  {part:<18}{statistics.mean(each):8.2f}{max(each):7.2f}")
    print("control, tick by tick:", *(f"{period.control:.1f}" for period in record.periods[:40]))
    layers: dict[str, float] = defaultdict(float)
    for name, cost in record.costs.items():
        layers[_layer(name)] += cost.own_ms / ticks
    print("own ms a tick:", ", ".join(f"{name} {ms:.2f}" for name, ms in sorted(layers.items())))
    print("\nFor each tick. * takes its frame, of so many words, from the heap.")
    print(f"{'own ms':>7}{'wire':>6}{'in all':>7}{'calls':>7}{'bytes':>7}{'in tick':>8}")
    functions = (each for module in trace.functions.values() for each in module)
    frames = {each.name: f" *{each.frame_words}" for each in functions if each.has_heap_frame}
    costs = sorted(record.costs.items(), key=lambda item: -item[1].own_ms)
    for place, (name, cost) in enumerate(item for item in costs if only in item[0]):
        if place < most or (only and cost.bytes_in_control):
            print(
                f"{cost.own_ms / ticks:7.2f}{cost.wire_ms / ticks:6.2f}"
                f"{cost.inclusive_ms / ticks:7.2f}{cost.calls / ticks:7.1f}"
                f"{cost.own_bytes / ticks:7.0f}{cost.bytes_in_control / ticks:8.0f}"
                f"  {name}{frames.get(name, '')}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="list only names that contain this")
    parser.add_argument("--profile", default="pex8749")
    parser.add_argument("--settle", type=float, default=2, help="seconds under load before it")
    parser.add_argument("--seconds", type=float, default=2, help="of chip time; 0 for heap only")
    parser.add_argument(
        "--top", type=int, default=40, help="functions; with a name, all that allocate too"
    )
    options = parser.parse_args()
    run = ChipRun(options.profile)
    run.feeds = True
    run.start_under_load()
    if options.seconds:
        run.watch(options.settle)
        run.trace.take()
        run.watch(options.seconds)
        _print_time(run.trace, run.trace.take(), options.only, options.top)
    print("active faults:", run.client.state().faults)

    def print_once() -> None:
        run.trace.after_collection = lambda: None
        _print_heap(run.trace, options.only)

    run.trace.take()
    run.trace.after_collection = print_once
    run.watch_until(lambda: run.trace.record.free_bytes)


if __name__ == "__main__":
    main()

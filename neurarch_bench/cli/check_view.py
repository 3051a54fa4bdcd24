"""The answer of `check`, for people."""

from __future__ import annotations

from typing import Any

from ..common.table import Cell, render
from ..common.text import clip, dims, plural, printable
from ..economics.training import show_dollars
from .serving_view import describe_serving
from .units import pairs, scaled

_MOST_LAYERS = 120
# Of a longer table, only its two ends are shown, or the layers around each fault.
_FIRST_LAYERS = 20
_LAST_LAYERS = 10
_AROUND_A_FAULT = range(-3, 3)


def one_line(place: str, answer: dict[str, Any]) -> str:
    """Return the verdict on one model as a single line."""
    if answer["ok"] is None:
        named = place.partition(", line ")[0] in answer["error"]
        counted = f"; {answer['notes'][0]}" if answer["params"] else ""
        prefix = "" if named else f"{place}: "
        return f"no verdict  {prefix}{answer['error']}{counted}"
    if answer["ok"]:
        warned = ", ".join(dict.fromkeys(finding["rule"] for finding in answer["findings"]))
        size = plural(answer["params"], "parameter")
        warnings = f"; warned of {warned}" if warned else ""
        return f"runs        {place}: {size}{warnings}"
    first = next(f["message"] for f in answer["findings"] if f["severity"] == "blocker")
    return f"blocked     {place}: {first}"


def describe(answer: dict[str, Any]) -> str:
    """Return the full answer as text: the layers, totals, findings and verdict."""
    findings = [f"{f['severity']} [{f['rule']}] {f['message']}" for f in answer["findings"]]
    notes = [f"note: {note}" for note in answer["notes"]]
    remarks = "\n".join(map(printable, [*findings, *notes]))
    if answer["ok"]:
        warnings = f", with {plural(len(findings), 'warning')}" if findings else ""
        model = "module" if "trainingMemory" in answer else "graph"
        verdict = f"OK: this {model} runs{warnings}."
    else:
        blockers = sum(finding["severity"] == "blocker" for finding in answer["findings"])
        verdict = f"BLOCKED: {plural(blockers, 'fault')}."
    totals = pairs(_totals(answer)) if answer["ok"] else ""
    serving = describe_serving(answer["serving"]) if "serving" in answer else ""
    training = _training(answer["training"]) if "training" in answer else ""
    reads = _reads(answer["reads"]) if "reads" in answer else ""
    parts = [_layers(answer), totals, reads, serving, training, remarks, verdict]
    return "\n\n".join(filter(None, parts))


def _reads(field: dict[str, Any]) -> str:
    def end(side: dict[str, Any]) -> str:
        axes = ",".join(map(str, side["axes"]))
        extent = f"along {axes}" if axes else "as a whole"
        return f"{clip(side['name'])} ({extent})"

    sizes = " x ".join(f"{last - first + 1:,}" for first, last in field["spans"])
    spans = " by ".join(f"{first:,} to {last:,}" for first, last in field["spans"])
    output = f"output {dims(field['output'])}" if field["output"] else "the output"
    holes = f"{field['holes']:,}, the first at {dims(field['firstHole'] or ())}"
    reach = f"{sizes}: {output} reads inputs {spans}" if spans else f"{output} reads nothing"
    lines = [("field", reach), ("holes", holes if field["holes"] else "none")]
    lookahead = field["lookahead"]
    if lookahead is not None:
        lines.append(("lookahead", f"{lookahead:,}" if lookahead else "0: it is causal"))
    return f"What {end(field['target'])} reads of {end(field['source'])}\n{pairs(lines)}"


def _training(quote: dict[str, Any]) -> str:
    if quote["dollars"] is None:
        return printable(f"A training run is unpriceable: {quote['unpriceable']}.")
    run = f"{plural(quote['samples'], 'sample')} for {plural(quote['epochs'], 'epoch')}"
    price = f"{show_dollars(quote['dollars'])}, {quote['gpuHours']:,.4g} GPU hours"
    return f"One training run, of {run}: {price}\nThat is {quote['assumptions']}."


def _layers(answer: dict[str, Any]) -> str:
    faulty = {f["component"] for f in answer["findings"] if f["severity"] == "blocker"}
    is_module = "trainingMemory" in answer
    head = ["layer", "type", "output", "parameters"]
    if is_module:
        head.append("FLOPs")
    head.append("")  # the column that marks a fault
    blanks = [""] * (len(head) - 1)
    rows: list[list[Cell]] = []
    for layer in answer["layers"]:
        shape = dims(layer["shape"]) if layer["shape"] else "?"
        row: list[Cell] = [clip(layer["name"], 48), clip(layer["type"], 32), shape, layer["params"]]
        if is_module:
            row.append(layer["flops"])
        row.append("<- fault" if layer["name"] in faulty else "")
        rows.append(row)
    if answer["ok"] and len(rows) > _MOST_LAYERS:
        hidden = len(rows) - _FIRST_LAYERS - _LAST_LAYERS
        rows[_FIRST_LAYERS:-_LAST_LAYERS] = [[f"... {hidden:,} more (see --json)", *blanks]]
    elif len(rows) > _MOST_LAYERS:
        marked = [i for i, row in enumerate(rows) if row[-1]]
        near = {i + step for i in marked for step in _AROUND_A_FAULT}
        shown = [row for i, row in enumerate(rows) if i in near]
        rows = [*shown, [f"... {len(rows) - len(shown):,} more (see --json)", *blanks]]
    return render(head, rows, "text")


def _totals(answer: dict[str, Any]) -> list[tuple[str, str]]:
    active = answer["activeParams"]
    sparse = f" ({active:,} active per token)" if active != answer["params"] else ""
    lines = [
        ("parameters", f"{answer['params']:,}{sparse}"),
        ("forward pass", f"{scaled(answer['flops'], 'FLOP')} per sample"),
    ]
    if memory := answer.get("trainingMemory"):
        parts = ("weight", "gradient", "optimizer", "activation")
        shares = ", ".join(f"{part}s {scaled(memory[f'{part}Bytes'], 'B')}" for part in parts)
        total = f"{scaled(memory['totalBytes'], 'B')} at batch {memory['batch']:,}"
        lines.append(("training step", f"{total} ({shares.replace('optimizers', 'Adam')})"))
    if answer["kvBytesPerToken"]:
        lines.append(("KV cache", f"{answer['kvBytesPerToken']:,} bytes per token at 16 bits"))
    return lines

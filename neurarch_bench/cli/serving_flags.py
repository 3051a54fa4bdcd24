"""The flags of `check` that ask about serving."""

from __future__ import annotations

from ..economics.hardware import BITS, GPUS
from ..economics.parallel import MAX_GPUS
from ..economics.traffic import ENGINES
from ..interop.options import CARD_FORM, LEAST_AMOUNT, MAX_BATCH, MAX_CONTEXT, MOST_AMOUNT
from .parser import Parser, number, whole


def configure(parser: Parser) -> None:
    add = parser.add_argument
    tokens = whole(1, MAX_CONTEXT)
    gpus = whole(1, MAX_GPUS)
    amount = number(LEAST_AMOUNT, MOST_AMOUNT)
    add("--batch", type=whole(1, MAX_BATCH), metavar="B", help="requests at once (default 1)")
    context = "tokens per request (default: the input's length; for a config, up to 4096)"
    add("--context", type=tokens, metavar="T", help=context)
    add("--input-tokens", type=tokens, metavar="I", help="of those, the prompt's")
    add("--output-tokens", type=tokens, metavar="O", help="and the reply's (default up to 1024)")
    parser.choice("--gpu", list(GPUS), "default h100 for serving, a10g for a quote")
    add("--card", metavar="SPEC", help=f"a GPU of your own, as {CARD_FORM}; it needs --price")
    add("--price", type=amount, metavar="DOLLARS", help="for an hour of one GPU")
    add("--tp", type=gpus, metavar="N", help="GPUs that share each layer (default 1)")
    add("--ep", type=gpus, metavar="N", help="groups of them that hold whole experts (default 1)")
    parser.choice("--weights", list(BITS), "their precision (default: the config's, or bf16)")
    parser.choice("--kv", list(BITS), "the cache's (default bf16, or fp8 where a note says so)")
    parser.choice("--engine", ENGINES, f"for the forecast (default {ENGINES[0]})")
    target = "find the cheapest layout and batch with this time per token; --svg draws the costs"
    add("--max-tpot", type=amount, metavar="MS", help=target)
    add("--max-ttft", type=amount, metavar="MS", help="likewise, to the first token")

"""What a contender reads of a problem, and of its grade."""

from __future__ import annotations

import json
from functools import cache

from ...common.chat import Message
from ...common.editions import FIRST, edition_of
from ...common.text import join, plural
from ..base import Grade
from .behaviours import (
    HOLDER_PRICE,
    MAX_COUNT,
    MAX_RATE,
    MAX_TICKS,
    MODE_PRICE,
    MODES,
    PLACES_PER_UNIT,
)
from .canvas import MAX_COMPONENTS, MAX_CONNECTIONS, MAX_UNITS
from .grading import LEAST_CARRIED, Outcome
from .metrics import FOR_FEEDBACK, GRADED, WINDOW, simulate
from .problem import CLIENTS, HORIZON, TYPES, Scenario, Stage, Stress, SystemProblem
from .station import WAITING_PER_UNIT
from .traffic import RESENT_WITHIN
from .world import MAX_STEPS, TooManyOffers

_LOSSES_SHOWN = 3


@cache
def _system_prompt() -> str:
    modes = "\n".join(f"- {name} ({kind.signature()}): {kind.doc}" for name, kind in MODES.items())
    return f"""\
You design a system as a graph of components. A simulator sends requests through it, in several \
scenarios. You pass if every stated limit holds. Nothing else is graded.

# Reply
End your reply with one JSON object, the canvas. If there are several, the last counts. An example \
of the form:
{{"components": [{{"id": "line", "type": "storage", "units": 2, "behavior": {{"mode": "queue"}}}}, \
{{"id": "desk", "type": "person", "role": "review", "units": 3}}], \
"connections": [{{"from": "line", "to": "desk"}}]}}
- role is a stage's name, or is left out. units is 1 to {MAX_UNITS}, and 1 by default. behavior \
holds the mode, passthrough by default, and its parameters. type ({join(TYPES, "or")}) is only a \
label; but if no component has a role, each stage takes the first free one of its type. \
A cost or a capacity that you declare is ignored.
- Ids are unique, and there are no cycles. A component's out-edges are in the order of \
connections. If it has several, and is no split, condition or replicate, it ends in a free split \
with equal weights. A canvas holds at most {MAX_COMPONENTS} components and \
{MAX_CONNECTIONS} connections.

# Requests and stages
- Requests arrive at random (Poisson) for {HORIZON} ticks, each from one of {CLIENTS} clients. The \
components that have no inbound edge take them in turn. A packet is one copy of a request. The \
run goes on until every deadline has passed.
- A request must be served by each stage in order. Several components may have the same role; \
one of them is enough. Finishing the last stage is the commit, and ends the packet. A packet that \
finishes a stage out of order, or has no edge to go on by, is lost.
- A component with a role has one server and {WAITING_PER_UNIT} waiting places for each unit, \
first come first served, and refuses when these are full. Service times are exponential. \
A component without a role takes no time and has no limit, unless its mode says so.

# Offers
Passing a packet on is an offer. It takes no time, and is answered ok, refused or fault. \
A holder answers ok if it has room, which is {PLACES_PER_UNIT} packets for each unit, and else \
refuses. So does a stage, for its own places. Any other mode passes back the answer of what comes \
next. A packet whose offer fails is lost, unless the mode that offered it keeps it: a stage does \
not keep a packet that it has served.
On a component with a role, split, condition and replicate act after the service, and every other \
mode before it, so that what comes next is its own stage. \
An outage or a noisy link strikes before the mode, so only a separate component in \
front can see the fault.

# Modes
mode (parameters, with defaults): what it does.
{modes}

# Monthly cost
Each component costs its stage's price for each unit if it has a role, plus the price of its mode: \
${HOLDER_PRICE} for each unit of a holder, $0 for passthrough, and ${MODE_PRICE} for any other.

# Metrics
Each scenario is run by itself, {len(GRADED)} times, and its legitimate requests are pooled.
- delivery: the share that commit within their deadline, counted from their first arrival.
- stability: the lowest delivery among the {HORIZON // WINDOW} windows of {WINDOW} ticks, by \
arrival time.
- errors: repeat commits of a request, plus commits of attack requests, over the number of \
legitimate requests.
A run of over {MAX_STEPS:,} offers fails; a split counts one for each of its edges."""


_DETAILS = f"""

# Details
- A component with no role and no out-edge loses what it passes on, and that offer is answered ok.
- A split's turn moves on with every offer, whatever the answer. After a refusal it tries the \
following edges in order, and then those before, even with a weight of 0.
- A dedupe without a role has a memory of its own. A ratelimit's token is spent whatever comes \
next answers. A packet keeps its group's size through every other mode, until a stage has served it.
- A packet that arrives in spite of a noisy link goes through that component's mode. A spike \
multiplies only the legitimate requests.
- A connection may be repeated, and is then one more edge. A replicate offers its copies in the \
order of its edges. Each copy counts in a group's size, and a request that arrives again keeps its \
client.
- An outage strikes the component that the most delivered requests went through, over all baseline \
runs. An attack's rate is a multiple of the usual rate, and its commits are errors however late.
- ticks, backoff, cooldown and wait are from 0 to {MAX_TICKS:,}. size and failures are whole, \
from 1 to {MAX_COUNT:,}. rate and weights are from 0, and burst from 1, to {MAX_RATE:,}."""


def _stage(stage: Stage) -> str:
    line = (
        f"{stage.role} ({stage.type}): mean service {stage.service:g} ticks, ${stage.price} a unit."
    )
    if stage.fixed_share < 1:
        shared = f"{stage.fixed_share:g} + {1 - stage.fixed_share:g}/n"
        line += f" A packet from a batch of n takes only {shared} of its time."
    if stage.rest:
        line += (
            f" A packet is lost unless it gets to this stage at least {stage.rest:g} ticks after "
            "it finished the stage before (or arrived, if this is the first), wherever it waits."
        )
    if stage.slowdown:
        line += (
            " It slows under load: a service that begins while w other packets are in the waiting "
            f"places of its component takes 1 + {stage.slowdown:g} x w/units times as long."
        )
    return line


def _shared_machine(problem: SystemProblem) -> list[str]:
    if not problem.shared_stages:
        return []
    stages = join(problem.shared_stages)
    servers = problem.shared_servers
    return [
        f"All components of {stages} run on one machine. Let n be the number of "
        "their servers that are busy when a service begins there, its own included. If n is over "
        f"{servers}, that service takes (n/{servers})^2 times as long."
    ]


def _resends(problem: SystemProblem) -> list[str]:
    if not problem.patience:
        return []
    ticks = problem.patience
    times = plural(problem.resends, "time")
    return [
        f"In every scenario, a legitimate request that has not committed {ticks:g} ticks "
        f"after it arrived arrives again, as a new packet. So it does every {ticks:g} ticks "
        f"until it has committed, at most {times}. Every packet of a request "
        "has the same service time at a stage, before any factor."
    ]


def _stress(stress: Stress) -> str:
    during = f"from tick {stress.begins} to {stress.ends}"
    return {
        "baseline": "nothing goes wrong",
        "spike": f"{during} requests arrive at {stress.factor:g} times the rate",
        "outage": f"{during}, the component of {stress.stage} that delivered most at baseline is "
        "down: it loses what it holds, and every offer to it is a fault",
        "noisy": f"{stress.share:.0%} of offers to each component of {stress.stage} are answered "
        "fault; half of those packets arrive all the same",
        "duplicates": f"{stress.share:.0%} of requests arrive again, within {RESENT_WITHIN} ticks",
        "attacker": f"{during}, attack requests also arrive, in all at {stress.factor:g} times "
        f"the rate, from {stress.clients:,} further clients; only a filter can tell them apart",
    }[stress.kind]


def _scenario(scenario: Scenario) -> str:
    what = ". In the same run, ".join(map(_stress, scenario.stresses))
    limits = f"delivery >= {scenario.min_delivery:.0%}, stability >= {scenario.min_stability:.0%}"
    return f"- {scenario.name}: {what}. Limits: {limits}, errors <= {scenario.max_errors:.0%}."


def messages(problem: SystemProblem) -> list[Message]:
    load = f"{problem.rate:g} requests a tick, with a deadline of {problem.deadline:g} ticks."
    if problem.urgent_share:
        deadline = problem.urgent_deadline or problem.deadline
        load += (
            f" But {problem.urgent_share:.0%} have high priority, and a deadline of {deadline:g}."
        )
    rules = [
        f"At most ${problem.monthly_cost_usd:,} a month.",
        f"At most {problem.max_components} components.",
    ]
    if problem.required_behaviors:
        rules.append(
            f"Use {join(problem.required_behaviors)}. Each must be passed by at least "
            f"{LEAST_CARRIED:.0%} of the delivered requests, in some scenario."
        )
    stages = [f"{n}. {_stage(stage)}" for n, stage in enumerate(problem.stages, 1)]
    sections = {
        "Problem": [problem.spec, load, *_resends(problem)],
        "Stages, in order": [*stages, *_shared_machine(problem)],
        "Scenarios": list(map(_scenario, problem.scenarios)),
        "Further limits": [f"- {rule}" for rule in rules],
    }
    user = "\n\n".join("\n".join([f"# {title}", *lines]) for title, lines in sections.items())
    system = _system_prompt()
    if edition_of(problem.id) > FIRST:
        system += _DETAILS
    return [Message("system", system), Message("user", user)]


def feedback(problem: SystemProblem, grade: Grade) -> str:
    """Tell a contender what failed, with the figures of runs other than the graded ones."""
    ending = "Reply with the whole canvas again."
    outcome: Outcome | None = grade.state
    if outcome is None:
        return f"{' '.join(failure.message for failure in grade.failures)}\n{ending}"
    try:
        results = simulate(problem, outcome.canvas, FOR_FEEDBACK)
        observed = {scenario.name: metrics for scenario, metrics in results}
    except TooManyOffers:
        observed = outcome.metrics
    scenarios = []
    for name, metrics in observed.items():
        failed = [breach.category for breach in outcome.breaches if breach.subject == name]
        if not failed:
            continue
        losses = [
            {"component": where or None, "cause": cause, "count": count}
            for where, cause, count in metrics.losses[:_LOSSES_SHOWN]
        ]
        scenarios.append(
            {"id": name, "failed": failed, "observed": metrics.summary(), "losses": losses}
        )
    checks = [{"code": b.code} for b in outcome.breaches if b.subject not in observed]
    details = json.dumps({"scenarios": scenarios, "checks": checks})
    return f"That did not pass. This is what failed, as seen in fresh runs.\n{details}\n\n{ending}"

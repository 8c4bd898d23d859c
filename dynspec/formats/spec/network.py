"""What `model.network` asks of a problem."""

import graphlib
from dataclasses import replace

from dynspec.formats.fcs import is_fcs
from dynspec.formats.spec.schema.network import Interventions, NodeSpec
from dynspec.formats.spec.source import Key, Source
from dynspec.problem import Expr, Model, Problem, limits
from dynspec.problem.errors import listing, suggest
from dynspec.problem.expressions import ONE, names_in, number
from dynspec.problem.network import INTERVENTIONS, Network, Node, Snapshots, coefficient_name
from dynspec.problem.wiring import OWN_PARAMETERS, possible_parameters, taken_names, wired

_PATH = ("model", "network")
_ALLOWED_BESIDE = {"network", "define", "constants", "functions"}


def node_specs(source: Source) -> dict[str, NodeSpec]:
    return (source.spec.model and source.spec.model.network) or {}


def declare_network(source: Source) -> Network | None:
    """After the spec's own names, since its parameters replace those that the network implies."""
    specs, mistakes = node_specs(source), source.mistakes
    if "network" not in source.typed("model"):
        for index in (index for index, each in enumerate(source.spec.data) if is_fcs(each.file)):
            remedy = "Name its channels as the nodes of 'model.network'."
            mistakes.add("an FCS file needs a network", source.at("data", index, "file"), remedy)
            mistakes.raise_if_any()
        return None
    others = [("model", key) for key in source.typed("model").keys() - _ALLOWED_BESIDE]
    for path in others + [("observables",)] * bool(source.typed("observables")):
        mistakes.add(f"'{path[-1]}' cannot be combined with 'network'", source.key_at(*path), "Remove it.")
    if not 0 < len(specs) <= limits.NETWORK_NODES and not mistakes:
        remedy = "List them, as in 'network: [Raf, Mek, Erk]'."
        mistakes.add(f"a network needs from 1 to {limits.NETWORK_NODES} nodes", source.key_at(*_PATH), remedy)
    if others or not 0 < len(specs) <= limits.NETWORK_NODES:
        mistakes.raise_if_any()
    for name in specs:
        source.declare(name, "definition", source.key_at(*_PATH, name))
    stimulated = {name for each in source.spec.experiments.values() for name in each.stimulate}
    network = Network(
        {name: _node(source, name, spec) for name, spec in specs.items()},
        tuple(name for name in specs if name in stimulated or f"{name}_stimulus" in source.kinds),
    )
    _check_names(source, network)
    try:
        network.upstream_first()
    except graphlib.CycleError as error:
        loop = error.args[1]
        mistakes.add(
            f"the network has a feedback loop, where its formula does not hold: {' -> '.join(loop)}",
            source.key_at(*_PATH, loop[0]),
            "Remove one of these edges, let one node stand for the whole loop, or write it as 'reactions'.",
        )
    return network


def _node(source: Source, name: str, spec: NodeSpec) -> Node:
    nodes, found = node_specs(source), dict[str, str]()
    for role in ("activators", "inhibitors"):
        for index, other in enumerate(getattr(spec, role)):
            at = source.at(*_PATH, name, role, index)
            if other not in nodes:
                remedy = suggest(other, nodes, "Add it to the network.")
                source.mistakes.add(f"unknown node '{other}' among the {role} of '{name}'", at, remedy)
            elif other in found:
                source.mistakes.add(f"'{other}' regulates '{name}' twice", at, "Keep one of the two.")
            else:
                found[other] = role
    activators = tuple(other for other, role in found.items() if role == "activators")
    return Node(
        activators, tuple(other for other in found if other not in activators), spec.sites, spec.measured
    )


def _check_names(source: Source, network: Network) -> None:
    for name, node in network.nodes.items():
        parameters = [f"{name}_{each}" for each in OWN_PARAMETERS]
        parameters += [coefficient_name(other, sign, name) for other, sign in node.signs.items()]
        for each in ({*taken_names(name)} & source.kinds.keys()) | ({*parameters} & network.nodes.keys()):
            message = f"the node '{name}' needs the name '{each}' for itself"
            source.mistakes.add(message, source.declared_at.get(each), "Choose another name.")
        source.kinds.update({each: "parameter" for each in parameters if each not in source.kinds})


def read_interventions(source: Source, model: Model, spec: Interventions, *path: Key) -> dict[str, Expr]:
    """The settings that an experiment's `stimulate`, `block` and `clamp` stand for."""
    network, mistakes, changes = model.network, source.mistakes, {}
    if network is None:
        for kind in spec.model_fields_set & INTERVENTIONS.keys():
            mistakes.add(f"only a network has nodes to {kind}", source.key_at(*path, kind), "Use 'set'.")
        return {}
    for key in spec.model_fields_set & {"schedule", "equilibrate", "start"}:
        remedy = "Use 'stimulate', 'block', 'clamp' or 'set'."
        mistakes.add(f"a network is at steady state, and has no '{key}'", source.key_at(*path, key), remedy)
    for kind, ending in INTERVENTIONS.items():
        for name, amount in getattr(spec, kind).items():
            at = source.key_at(*path, kind, name)
            if name not in network.nodes:
                remedy = suggest(name, network.nodes, f"Use one of: {listing(network.nodes)}.")
                mistakes.add(f"there is no node '{name}' to {kind}", at, remedy)
            elif kind == "stimulate" and name not in network.stimulated:
                remedy = f"Give '{name}_stimulus' a value under 'parameters'."
                mistakes.add(f"nothing tells how strongly a stimulus acts on '{name}'", at, remedy)
            else:
                changes[f"{name}_{ending}"] = number(amount)
    return changes | {f"{name}_clamped": ONE for name in spec.clamp if name in network.nodes}


def with_network(source: Source, problem: Problem, cells: Snapshots | None) -> Problem:
    assert problem.model.network is not None
    source.mistakes.raise_if_any()
    problem = wired(replace(problem, snapshots=cells), problem.model.network.nodes)
    model = problem.model
    assert model.network is not None
    changes = [each.periods[0].changes for each in problem.experiments.values()]
    formulas = [*model.definitions.values(), *model.constants.values()]
    used = names_in(*formulas, *(value for each in changes for value in each.values()))
    known = {*problem.parameters, *model.definitions, *model.constants}
    for name in sorted(used.union(*changes) - known - {"time"}):
        remedy = suggest(name, problem.parameters)
        source.mistakes.add(f"this network has no parameter '{name}'", source.key_at(*_PATH), remedy)
    declared = source.typed("parameters")
    for name in declared.keys() - used - possible_parameters(model.network.nodes, declared):
        remedy = suggest(name, model.network.implied, "Remove it.")
        source.mistakes.add(f"the network does not use '{name}'", declared[name].named_at, remedy)
    return problem

"""The tasks that a spec may ask for. Importing this loads their options, and none of their algorithms."""

from dynspec.methods.abc.options import AbcOptions
from dynspec.methods.abc.options import flaws as abc_flaws
from dynspec.methods.abc.result import AbcResult
from dynspec.methods.base import Method
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.options import flaws as cell_chain_flaws
from dynspec.methods.cell_chain.result import CellChainResult
from dynspec.methods.cells.options import CellsOptions
from dynspec.methods.cells.options import flaws as cells_flaws
from dynspec.methods.cells.result import CellsResult
from dynspec.methods.discover.options import DiscoverOptions
from dynspec.methods.discover.options import flaws as discover_flaws
from dynspec.methods.discover.result import DiscoverResult
from dynspec.methods.fit.options import FitOptions
from dynspec.methods.fit.options import flaws as fit_flaws
from dynspec.methods.fit.result import FitResult
from dynspec.methods.kramers_moyal.options import KramersMoyalOptions
from dynspec.methods.kramers_moyal.options import flaws as kramers_moyal_flaws
from dynspec.methods.kramers_moyal.result import KramersMoyalResult
from dynspec.methods.network.options import LearnNetworkOptions
from dynspec.methods.network.options import flaws as network_flaws
from dynspec.methods.network.result import LearnNetworkResult
from dynspec.methods.predict.options import PredictOptions
from dynspec.methods.predict.options import flaws as predict_flaws
from dynspec.methods.predict.result import PredictResult
from dynspec.methods.profile.options import ProfileOptions
from dynspec.methods.profile.options import flaws as profile_flaws
from dynspec.methods.profile.result import ProfileResult
from dynspec.methods.sample.options import SampleOptions
from dynspec.methods.sample.options import flaws as sample_flaws
from dynspec.methods.sample.result import SampleResult
from dynspec.methods.select.options import SelectOptions
from dynspec.methods.select.options import flaws as select_flaws
from dynspec.methods.select.result import SelectResult
from dynspec.methods.simulate.options import SimulateOptions
from dynspec.methods.simulate.options import flaws as simulate_flaws
from dynspec.methods.simulate.result import SimulateResult
from dynspec.methods.waves.options import WavesOptions
from dynspec.methods.waves.options import flaws as waves_flaws
from dynspec.methods.waves.result import WavesResult

METHODS: dict[str, Method] = {
    "simulate": Method(
        SimulateOptions,
        SimulateResult,
        "dynspec.methods.simulate.task:run",
        simulate_flaws,
        prepare="dynspec.methods.shared.courses:prepare",
    ),
    "fit": Method(
        FitOptions,
        FitResult,
        "dynspec.methods.fit.task:run",
        fit_flaws,
        ("starts", "confirmations", "max_starts", "max_seconds"),
    ),
    "profile": Method(ProfileOptions, ProfileResult, "dynspec.methods.profile.task:run", profile_flaws),
    "select": Method(
        SelectOptions,
        SelectResult,
        "dynspec.methods.select.task:run",
        select_flaws,
        ("max_models",),
        prepare="dynspec.methods.select.preparing:prepare",
    ),
    "sample": Method(
        SampleOptions,
        SampleResult,
        "dynspec.methods.sample.task:run",
        sample_flaws,
        ("max_rounds", "max_seconds"),
    ),
    "cell_chain": Method(
        CellChainOptions,
        CellChainResult,
        "dynspec.methods.cell_chain.task:run",
        cell_chain_flaws,
        ("max_cells", "clusters", "focal"),
        prepare="dynspec.methods.cell_chain.expression:prepare",
    ),
    "cells": Method(
        CellsOptions,
        CellsResult,
        "dynspec.methods.cells.task:run",
        cells_flaws,
        prepare="dynspec.methods.cells.preparation:prepare",
    ),
    "predict": Method(
        PredictOptions,
        PredictResult,
        "dynspec.methods.predict.task:run",
        predict_flaws,
        prepare="dynspec.methods.predict.options:prepare",
    ),
    "discover": Method(
        DiscoverOptions, DiscoverResult, "dynspec.methods.discover.task:run", discover_flaws, completes=True
    ),
    "abc": Method(
        AbcOptions,
        AbcResult,
        "dynspec.methods.abc.task:run",
        abc_flaws,
        ("max_simulations", "max_seconds", "max_generations"),
        prepare="dynspec.methods.abc.options:prepare",
    ),
    "kramers_moyal": Method(
        KramersMoyalOptions,
        KramersMoyalResult,
        "dynspec.methods.kramers_moyal.task:run",
        kramers_moyal_flaws,
        completes=True,
    ),
    "learn_network": Method(
        LearnNetworkOptions, LearnNetworkResult, "dynspec.methods.network.task:run", network_flaws
    ),
    "waves": Method(WavesOptions, WavesResult, "dynspec.methods.waves.task:run", waves_flaws),
}

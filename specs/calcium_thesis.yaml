# yaml-language-server: $schema=../schemas/dynspec.schema.json
#
# The calcium model with all 16 parameters free, under the priors of Wu's thesis (chapter 2, the reduced model).
# A cell takes about half a CPU-minute. For traces of your own, change `data` and `expression`, and see the limits
# in docs/cell-chain.md: real traces may need a wider prior of c0, and bounds that choose one mode.
dynspec: 1
extends: calcium.yaml
name: calcium_thesis
description: All parameters of the calcium model in each of a few synthetic cells.
parameters:
  L: {prior: "normal(5, 2)", bounds: [0, .inf], scale: log, value: 5}
  Katp: {prior: "normal(0.0083, 0.05)", bounds: [0, .inf], scale: log, value: 0.0083}
  KoffPLC: {prior: "normal(1.25, 1)", bounds: [0, .inf], scale: log, value: 1.25}
  Vplc: {prior: "normal(1, 1)", bounds: [0, .inf], scale: log, value: 1}
  Kip3sq: {prior: "normal(0.25, 0.1)", bounds: [0, .inf], scale: log, value: 0.25}
  KoffIP3: {prior: "normal(1.25, 1)", bounds: [0, .inf], scale: log, value: 1.25}
  a: {prior: "normal(1, 1)", bounds: [0, .inf], scale: log, value: 1}
  dinh: {prior: "normal(0.4, 0.1)", bounds: [0, .inf], scale: log, value: 0.4}
  Ke: {prior: "normal(10, 2)", bounds: [0, .inf], scale: log, value: 10}
  d1: {prior: "normal(0.13, 0.1)", bounds: [0, .inf], scale: log, value: 0.13}
  d5: {prior: "normal(0.0823, 0.1)", bounds: [0, .inf], scale: log, value: 0.0823}
  epr: {prior: "normal(0.185, 0.1)", bounds: [0, .inf], scale: log, value: 0.185}
  eta2: {prior: "normal(5.2, 1)", bounds: [0, .inf], scale: log, value: 5.2}
  eta3: {prior: "normal(45, 5)", bounds: [0, .inf], scale: log, value: 45}
  c0: {prior: "normal(2, 1)", bounds: [0, .inf], scale: log, value: 2}
  k3sq: {prior: "normal(0.16, 0.1)", bounds: [0, .inf], scale: log, value: 0.16}
tasks:
  - cell_chain: {expression: calcium_genes.csv, responders: 0.55, initial: Ca, acceptance: 0.95, max_cells: 5}

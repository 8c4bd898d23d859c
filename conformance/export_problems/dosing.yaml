# Synthetic data. Schedules, formulas in settings, a late start, names that PEtab forbids, and three noise families.
model:
  states: {gut: dose, blood: 0.1}
  reactions:
    uptake: {equation: gut -> blood, mass_action: κ}
  odes: {blood: infusion - max * blood * (1 + 0.1 * sin(time))}
parameters:
  dose: 2
  infusion: 0
  κ: {value: 0.8, bounds: [0.01, 10]}
  max: {value: 0.3, prior: "lognormal(-1, 1)", bounds: [0.01, 10]}
  gain: {value: 1.5, bounds: [0.1, 10], per: experiment}
observables:
  blood: {formula: gain * blood, noise: "log10normal(sd)"}
  left: {formula: gut + log(100) + sqrt(9), noise: "laplace(0.5)"}
experiments:
  twice daily:
    set: {gut: 3 * κ}
    schedule: [{at: 2, every: 2, count: 2, add: {gut: dose}, measured: after}]
  drip:
    start: 1
    set: {dose: 1, max: 2 * max}
    schedule: [{at: 2.5, set: {infusion: 0.7}, duration: 2}]
data: dosing.csv

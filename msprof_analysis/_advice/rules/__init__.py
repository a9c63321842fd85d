"""The rules by topic. Importing a module adds its rules to `RULES`; the reference is made from them."""

from . import collectives, fusion, host, kernels, links, optimizer, pipeline, ranks, shapes, stalls, syncs

TOPICS = {
    "The host": host,
    "Synchronising calls": syncs,
    "Stalls of the host": stalls,
    "Fusable sequences": fusion,
    "The optimizer": optimizer,
    "Matmuls far from the roofline": shapes,
    "Other kernels": kernels,
    "Ranks": ranks,
    "Pipelines": pipeline,
    "Exposed collectives": collectives,
    "Slow transfers": links,
}

"""The streams of plain records beside the tasks: markers, memory, bandwidth, steps and models."""

from . import bandwidth, caches, copies, graphs, links, markers, memory, soc, steps

TABLES = [
    table
    for family in (bandwidth, caches, copies, graphs, links, markers, memory, soc, steps)
    for table in family.TABLES
]

"""The kinds of event that are read, as stored tables."""

from dataclasses import replace

from ..parser_table import Origin, ParserTable, reading


def _source(name: str, origin: Origin, ints: str = "", reals: str = "", texts: str = "") -> ParserTable:
    """A `lane` is a number for a pid with a tid."""
    common = "lane device_id thread_id start_ns end_ns"
    columns = reading(ints=f"{common} {ints}", reals=reals, texts=f"name lane_name {texts}")
    return ParserTable(origin, "trace", name, optional=columns)


TASK_SPANS = _source(
    "tasks",
    Origin.DEVICE,
    ints="stream_id task_id batch_id context_id model_id connection_id is_vague",
    texts="task_type grid_dim block_dim",
)
"""A task `is_vague` if its type does not tell the kind of core."""
CALLS = _source("calls", Origin.HOST, ints="connection_id", texts="level call_type item")
COLLECTIVES = _source(
    "collectives",
    Origin.DEVICE,
    ints="connection_id comm_model_id element_count rank_size",
    texts="data_type alg_type relay retry",
)
COLLECTIVE_STEPS = _source(
    "collective_steps",
    Origin.DEVICE,
    ints="comm_stream_id comm_task_id comm_context_id comm_model_id local_rank remote_rank size_bytes",
    reals="estimated_us gb_per_s",
    texts="notify_id transport_type comm_data_type link_type",
)
OPERATORS = _source(
    "operators",
    Origin.FRAMEWORK,
    ints="sequence_number forward_thread_id queue_id",
    texts="cat input_shapes input_data_types call_stack",
)
STEP_OPERATORS = replace(OPERATORS.only("name", "start_ns", "end_ns"), name="steps")
"""The operators of a trace that has steps among them."""
COLLECTIONS = _source("garbage_collections", Origin.FRAMEWORK)
FLOWS = _source("flows", Origin.FRAMEWORK, ints="flow_id", texts="cat ph")
ITERATIONS = _source("iterations", Origin.DEVICE, ints="iteration_id forward_start_ns backward_end_ns")
FREQUENCIES = _source("frequencies", Origin.DEVICE, ints="frequency_mhz")
MARKS = _source(
    "marks", Origin.HOST, ints="category payload_type payload_value message_type", texts="event_type domain"
)
ALL = (
    TASK_SPANS,
    CALLS,
    COLLECTIVES,
    COLLECTIVE_STEPS,
    OPERATORS,
    COLLECTIONS,
    FLOWS,
    ITERATIONS,
    FREQUENCIES,
    MARKS,
)

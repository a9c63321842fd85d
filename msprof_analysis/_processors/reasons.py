"""Why rows are dropped or flagged. docs/inventory.md explains each."""

from .._tables.model import Reason

# Dropped.
BEFORE_START = Reason("before_collection_start")
INVALID_TIME = Reason("invalid_time", "dropped for a time that is NULL, not a number or beyond int64")
NO_DEVICE_RECORD = Reason("no_device_record")
NO_START = Reason("no_start")
SAME_KERNEL = Reason("parent_or_sub_task")
NOT_COMPUTE = Reason("not_compute")
UNUSED_DESCRIPTION = Reason("unused_description")
NO_MATCHING_OP = Reason("no_matching_op")
NO_MASTER_STEP = Reason("no_master_step")
UNPAIRED = Reason("unpaired_range", "dropped for lack of the other end of the range")
DUPLICATE = Reason("duplicate")
NO_INTERVAL = Reason("no_interval")
NO_KEY = Reason("no_key", "dropped for lack of the name or id that groups them")
NO_VALUE = Reason("no_value")
INVALID_SAMPLE = Reason("invalid_sample")
NOT_A_LAUNCH = Reason("not_a_launch")

# Flagged, and kept.
NEGATIVE_START = Reason(
    "negative_start", "kept with a negative start_time: the start log was lost, so only end_ns is real"
)
NEGATIVE_DURATION = Reason("negative_duration", "kept with a negative duration")
UNKNOWN_SQE_CODE = Reason("unknown_sqe_code")
UNKNOWN_CODE = Reason("unknown_code")
UNKNOWN_HASH = Reason("unknown_hash")
NO_DESCRIPTION = Reason("no_description")
UNKNOWN_STRING = Reason("unknown_string", "kept with a null for a text that is not in STRING_IDS")
NO_MATCHING_CALL = Reason(
    "no_matching_call", "kept without a connection_id: the profile's source has no such host call"
)
COUNTER_RESET = Reason("counter_reset")

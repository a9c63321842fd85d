"""The records that only the Ascend 950 generation has."""

"""One processor for each table: `TaskProcessor("PROF_...").run()` returns it as a DataFrame."""

from ._ascend950 import BiuInstructionProcessor, DpuTaskProcessor, FusionTaskProcessor, KernelBlockProcessor
from ._bandwidth import (
    AccPmuProcessor,
    DdrProcessor,
    HbmProcessor,
    L2CacheProcessor,
    LlcProcessor,
    QosProcessor,
    SocBandwidthProcessor,
    SocPmuProcessor,
)
from ._ccu import CcuChannelProcessor, CcuMissionProcessor
from ._communication import CommOpProcessor, CommStepProcessor
from ._core_samples import CoreMetricProcessor, CoreSampleProcessor
from ._framework import (
    FrameworkAllocationProcessor,
    FrameworkLaunchProcessor,
    FrameworkMemoryProcessor,
    FrameworkOpProcessor,
    StepProcessor,
)
from ._graphs import FusedOpProcessor, LogicalStreamProcessor, ModelProcessor
from ._host_calls import ApiCallProcessor, HostTaskProcessor
from ._host_system import (
    HostCpuProcessor,
    HostDiskProcessor,
    HostMemoryProcessor,
    HostNetworkProcessor,
    OsRuntimeCallProcessor,
)
from ._links import (
    ChipPaLinkProcessor,
    ChipPcieProcessor,
    HccsProcessor,
    PcieProcessor,
    SioProcessor,
    UbProcessor,
)
from ._markers import (
    DeviceMarkerProcessor,
    MarkerProcessor,
    StepAllReduceProcessor,
    StepGetNextProcessor,
    StepTraceProcessor,
)
from ._mc2 import KfcTurnProcessor, Mc2GroupProcessor
from ._memory import (
    MemoryCopyProcessor,
    ModuleMemoryProcessor,
    NpuMemoryProcessor,
    OpMemoryProcessor,
    PageFaultProcessor,
)
from ._network import NetdevProcessor, NicProcessor, NicRateProcessor, RoceProcessor, RoceRateProcessor
from ._ops import AuxiliaryOpProcessor, OpProcessor
from ._pmu import PmuProcessor
from ._power import CoreFrequencyProcessor, VoltageProcessor
from ._tasks import TaskProcessor

# Also the registry: an export lists its tables in this order.
__all__ = [  # noqa: RUF022
    "TaskProcessor",
    "OpProcessor",
    "PmuProcessor",
    "ApiCallProcessor",
    "HostTaskProcessor",
    "CoreFrequencyProcessor",
    "CommOpProcessor",
    "CommStepProcessor",
    "StepProcessor",
    "FrameworkOpProcessor",
    "FrameworkLaunchProcessor",
    "FrameworkMemoryProcessor",
    "FrameworkAllocationProcessor",
    "Mc2GroupProcessor",
    "KfcTurnProcessor",
    "AuxiliaryOpProcessor",
    "VoltageProcessor",
    "MarkerProcessor",
    "DeviceMarkerProcessor",
    "StepTraceProcessor",
    "StepAllReduceProcessor",
    "StepGetNextProcessor",
    "ModelProcessor",
    "FusedOpProcessor",
    "LogicalStreamProcessor",
    "NpuMemoryProcessor",
    "ModuleMemoryProcessor",
    "OpMemoryProcessor",
    "MemoryCopyProcessor",
    "PageFaultProcessor",
    "HbmProcessor",
    "DdrProcessor",
    "LlcProcessor",
    "AccPmuProcessor",
    "SocBandwidthProcessor",
    "QosProcessor",
    "L2CacheProcessor",
    "SocPmuProcessor",
    "PcieProcessor",
    "HccsProcessor",
    "SioProcessor",
    "ChipPaLinkProcessor",
    "ChipPcieProcessor",
    "UbProcessor",
    "NicProcessor",
    "RoceProcessor",
    "NicRateProcessor",
    "RoceRateProcessor",
    "NetdevProcessor",
    "HostCpuProcessor",
    "HostMemoryProcessor",
    "HostDiskProcessor",
    "HostNetworkProcessor",
    "OsRuntimeCallProcessor",
    "CoreSampleProcessor",
    "CoreMetricProcessor",
    "FusionTaskProcessor",
    "KernelBlockProcessor",
    "BiuInstructionProcessor",
    "DpuTaskProcessor",
    "CcuMissionProcessor",
    "CcuChannelProcessor",
]

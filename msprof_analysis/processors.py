"""One processor for each table: `TaskProcessor("PROF_...").run()` returns it as a DataFrame."""

from ._processors.ascend950 import (
    BiuInstructionProcessor,
    DpuTaskProcessor,
    FusionTaskProcessor,
    KernelBlockProcessor,
)
from ._processors.bandwidth import (
    AccPmuProcessor,
    DdrProcessor,
    HbmProcessor,
    L2CacheProcessor,
    LlcProcessor,
    QosProcessor,
    SocBandwidthProcessor,
    SocPmuProcessor,
)
from ._processors.ccu import CcuChannelProcessor, CcuMissionProcessor
from ._processors.communication import CommOpProcessor, CommStepProcessor
from ._processors.core_samples import CoreMetricProcessor, CoreSampleProcessor
from ._processors.framework import (
    FrameworkAllocationProcessor,
    FrameworkLaunchProcessor,
    FrameworkMemoryProcessor,
    FrameworkOpProcessor,
    StepProcessor,
)
from ._processors.graphs import FusedOpProcessor, LogicalStreamProcessor, ModelProcessor
from ._processors.host_calls import ApiCallProcessor, HostTaskProcessor
from ._processors.host_system import (
    HostCpuProcessor,
    HostDiskProcessor,
    HostMemoryProcessor,
    HostNetworkProcessor,
    OsRuntimeCallProcessor,
)
from ._processors.links import (
    ChipPaLinkProcessor,
    ChipPcieProcessor,
    HccsProcessor,
    PcieProcessor,
    SioProcessor,
    UbProcessor,
)
from ._processors.markers import (
    DeviceMarkerProcessor,
    MarkerProcessor,
    StepAllReduceProcessor,
    StepGetNextProcessor,
    StepTraceProcessor,
)
from ._processors.mc2 import KfcTurnProcessor, Mc2GroupProcessor
from ._processors.memory import (
    MemoryCopyProcessor,
    ModuleMemoryProcessor,
    NpuMemoryProcessor,
    OpMemoryProcessor,
    PageFaultProcessor,
)
from ._processors.network import (
    NetdevProcessor,
    NicProcessor,
    NicRateProcessor,
    RoceProcessor,
    RoceRateProcessor,
)
from ._processors.ops import AuxiliaryOpProcessor, OpProcessor
from ._processors.pmu import PmuProcessor
from ._processors.power import CoreFrequencyProcessor, VoltageProcessor
from ._processors.tasks import TaskProcessor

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

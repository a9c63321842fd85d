"""The names of the codes in raw records."""

from ..._tables.conform import UNSET_U32

ACL, MODEL, NODE, COMMUNICATION, RUNTIME = 20000, 15000, 10000, 5500, 5000


def _from(first: int, names: str, pattern: str = "{}") -> dict[int, str]:
    """Consecutive codes; `-` stands for one without a name."""
    return {code: pattern.format(name) for code, name in enumerate(names.split(), first) if name != "-"}


LEVELS = {30000: "pytorch", 25000: "pta", 20500: "msproftx", ACL: "acl", MODEL: "model", NODE: "node"}
LEVELS |= {COMMUNICATION: "communication", RUNTIME: "runtime"}

ACL_FAMILIES = _from(
    1, "ACL_OP ACL_MODEL ACL_RTS ACL_OTHERS ACL_NN ACL_ASCENDC HOST_HCCL - ACL_DVPP ACL_GRAPH ACL_ATB"
)
COMMON_TASK_TYPES = _from(0, "KERNEL_AICORE KERNEL_AICPU EVENT_RECORD EVENT_WAIT - MEMCPY_ASYNC")
COMMON_TASK_TYPES |= _from(13, "MODEL_EXECUTE NOTIFY_WAIT NOTIFY_RECORD")
COMMON_TASK_TYPES |= {50: "STARS_COMMON", 52: "FFTS_PLUS", 66: "KERNEL_AIVEC", 108: "KERNEL_MIX_AIC"}
OP_TASK_TYPES = _from(
    0,
    "AI_CORE AI_CPU AI_VECTOR_CORE WRITE_BACK MIX_AIC MIX_AIV FFTS_PLUS DSA_SQE DVPP COMMUNICATION FUSION"
    " INVALID",
)
SUB_TASK_TYPES = {0: "AIC", 1: "AIV", 3: "Notify Wait", 4: "Notify Record", 5: "Write Value", 6: "MIX_AIC"}
SUB_TASK_TYPES |= {7: "MIX_AIV", 8: "SDMA", 9: "Data Context", 10: "Invalidate Data Context"}
SUB_TASK_TYPES |= {11: "Writeback Data Context", 12: "AI_CPU", 13: "Load Context", 15: "DSA"}

DATA_TYPES = {
    **_from(
        0,
        "FLOAT FLOAT16 INT8 INT32 UINT8 - INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL STRING DUAL_SUB_INT8"
        " DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE STRING_REF DUAL",
    ),
    **_from(
        26,
        "VARIANT BF16 UNDEFINED INT4 UINT1 INT2 UINT2 COMPLEX32 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN"
        " FLOAT8_E8M0 FLOAT6_E3M2 FLOAT6_E2M3 FLOAT4_E2M1 FLOAT4_E1M2 MAX",
        "DT_{}",
    ),
    **_from(
        229,
        "NUMBER_TYPE_BEGIN BOOL INT INT8 INT16 INT32 INT64 UINT UINT8 UINT16 UINT32 UINT64 FLOAT FLOAT16"
        " FLOAT32 FLOAT64 COMPLEX NUMBER_TYPE_END",
        "{}_",
    ),
    UNSET_U32: "UNDEFINED",
}
_FORMATS = {
    **_from(
        0,
        "NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0"
        " FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN"
        " FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK",
    ),
    **_from(20, "LOOKUPS KEYS VALUE OUTPUT HITS", "HASHTABLE_LOOKUP_{}"),
    **_from(
        25,
        "C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC"
        " FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN"
        " END - NCL FRACTAL_Z_WINO C1HWC0",
    ),
    **_from(50, "16 32 2 4 8", "FRACTAL_NZ_C0_{}"),
    55: "END",
    **_from(
        200,
        "UNKNOWN DEFAULT NC1KHKWHWC0 ND NCHW NHWC HWCN NC1HWC0 FRAC_Z C1HWNCOC0 FRAC_NZ NC1HWC0_C04"
        " FRACTAL_Z_C04 NDHWC FRACTAL_ZN_LSTM FRACTAL_ZN_RNN ND_RNN_BIAS NDC1HWC0 NCDHW FRACTAL_Z_3D DHWNC"
        " DHWCN",
        "{}_",
    ),
    255: "MAX",
}


def tensor_format(code: int) -> str:
    if code == UNSET_U32:
        return "UNDEFINED"
    main, sub_format = code & 0xFF, code >> 8 & 0xFFFF
    return _FORMATS.get(main, str(main)) + (f":{sub_format}" if sub_format else "")

"""Writes files in the layouts of rocprofv3."""

import csv
import json
from pathlib import Path

T = 11_206_845_818_000_001  # too large for a double
REASON = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_"
LOAD_BASE = 0x7F12_3456_0000
GPU, CPU = 57561, 57559  # the handles of agents 2 and 0

SAMPLE_COLUMNS = ["Sample_Timestamp", "Exec_Mask", "Dispatch_Id", "Instruction",
                  "Instruction_Comment", "Correlation_Id", "Wave_Issued_Instruction",
                  "Instruction_Type", "Stall_Reason", "Wave_Count"]
KERNEL_COLUMNS = ["Kind", "Agent_Id", "Queue_Id", "Dispatch_Id", "Kernel_Name", "Start_Timestamp",
                  "End_Timestamp"]


def write_csv(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as out:
        csv.writer(out, **{"quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\n", **dialect}
                   ).writerows(rows)
    return path


def sample_row(time, text, comment, stall=None, dispatch=1):
    return [time, 2**64 - 1, dispatch, text, comment, dispatch, int(stall is None), "TYPE",
            REASON + (stall or "OTHER_WAIT"), 4]


def kernel_row(name, start, end, dispatch=1, queue=1):
    return ["KERNEL_DISPATCH", "Agent 2", queue, dispatch, name, start, end]


def sample(time, offset, index=-1, stall=None, code_object=2, dispatch=1):
    return {"record": {"hw_id": {"workgroup_id ": 0, "queue_id": 2},
                       "pc": {"code_object_id": code_object, "code_object_offset": offset},
                       "exec_mask": 2**64 - 1, "timestamp": time, "dispatch_id": dispatch,
                       "corr_id": {"internal": dispatch, "external": 0},
                       "wave_issued": int(stall is None), "wave_cnt": 8,
                       "snapshot": {"stall_reason": REASON + (stall or "OTHER_WAIT")}},
            "inst_index": index}


def dispatch(kernel, start, end, number=1):
    return {"start_timestamp": start, "end_timestamp": end, "thread_id": 7,
            "dispatch_info": {"agent_id": {"handle": GPU}, "queue_id": {"handle": 1},
                              "kernel_id": kernel, "dispatch_id": number,
                              "workgroup_size": {"x": 64, "y": 1, "z": 1},
                              "grid_size": {"x": 1000, "y": 2, "z": 1}}}


def process(pid=7, uri="memory://7#offset=0x1000&size=4096", kernels=("scale",), instructions=(),
            markers=(), shift=0, **records):
    """`instructions` holds pairs of text and comment; `markers` the name, start and end."""
    return {
        "metadata": {"node": {"hostname": "node1"}, "pid": pid, "command": ["bin/app", "-n"]},
        "agents": [{"id": {"handle": CPU}, "logical_node_id": 0, "caches": [{"size": 1}]},
                   {"id": {"handle": GPU}, "logical_node_id": 2}],
        "strings": {"buffer_records": [{"kind": "NONE", "operations": []},
                                       {"kind": "HIP_RUNTIME_API", "operations": ["a", "hipFree"]}],
                    "marker_api": [{"key": 100 + i, "value": marker[0]}
                                   for i, marker in enumerate(markers)],
                    "pc_sample_instructions": [text for text, _ in instructions],
                    "pc_sample_comments": [comment for _, comment in instructions]},
        "code_objects": [{"code_object_id": 2, "uri": uri, "load_base": LOAD_BASE + shift,
                          "load_size": 16384, "load_delta": LOAD_BASE}],
        "kernel_symbols": [{"kernel_id": 10 + i, "code_object_id": 2, "kernel_name": name + ".kd"}
                           for i, name in enumerate(kernels)],
        "buffer_records": {
            "marker_api": [{"correlation_id": {"internal": 100 + i}, "thread_id": pid,
                            "start_timestamp": start, "end_timestamp": end}
                           for i, (_, start, end) in enumerate(markers)],
            **records}}


def write_json(path, *processes, **options):
    Path(path).write_text(json.dumps({"rocprofiler-sdk-tool": list(processes)}, **options))
    return path

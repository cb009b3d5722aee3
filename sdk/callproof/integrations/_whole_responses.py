"""For frameworks whose hooks give each response of the model whole."""

from collections.abc import Sequence

from callproof.integrations._api import Response, report_result
from callproof.integrations._run import Run
from callproof_formats.parts import AssistantText, Call, Result
from callproof_schemas.records import Finish


def record_response(run: Run, response: Response, parts: Sequence[object], finish: Finish) -> None:
    results = {part.call_id: part for part in parts if isinstance(part, Result)}
    for part in parts:
        if not isinstance(part, Call):
            continue
        call = response.request(part.tool, part.arguments, part.call_id, executor=part.executor)
        if part.executor == "client":
            run.expect(call, part.call_id)
            finish = "tool_calls" if finish == "completed" else finish
        elif result := results.get(part.call_id):
            report_result(call, result.content, error=result.text if result.is_error else None)
    response.end("\n".join(part.text for part in parts if isinstance(part, AssistantText)), finish)

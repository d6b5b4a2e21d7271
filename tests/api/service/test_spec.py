import subprocess
import sys

OPTIONS = """
--checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance
--phases examples,fuzzing --max-examples 15 --seed 1 --generation-database none --request-timeout 120
"""


def test_fuzzing_finds_no_server_error_and_no_answer_outside_the_spec(service, tmp_path):
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{service.url}/openapi.json",
        *OPTIONS.split(),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 15" in result.stdout

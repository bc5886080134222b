"""This module gives tests an HTTP client for a running `mentals serve`."""

import os
import ssl

import httpx2

TASKS = "/ap/v1/agent/tasks"


class Served(httpx2.Client):
    """Holds the server's process, and sends requests to it with its token."""

    def __init__(self, process):
        self.process, self._log = process, None
        self.link = process.stdout.readline().decode().strip()
        assert self.link, self.kill()
        self.url, _, token = self.link.partition("#token=")
        self.token = token or os.environ["MENTALS_TOKEN"]
        super().__init__(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=120,
            limits=httpx2.Limits(max_keepalive_connections=0),
            trust_env=False,
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def kill(self):
        """Kill the server, and return what it wrote on stderr."""
        if self._log is None:
            self.process.kill()
            self._log = self.process.communicate()[1].decode()
        return self._log

    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.content and response.json()

    def task(self, input=None, **additional):
        """Create a task, and return its route."""
        made = self.ok("POST", TASKS, json={"input": input, "additional_input": additional})
        return f"{TASKS}/{made['task_id']}"

    def step(self, task, input=None, **additional):
        return self.ok(
            "POST", f"{task}/steps", json={"input": input, "additional_input": additional}
        )

    def begin(self, task, input=""):
        """Start a run without waiting for it."""
        self.ok("POST", f"{page_route(task)}/steps", json={"kind": "start", "input": input})

    def files(self, task):
        """Return each artifact's content, by path."""
        return {
            f"{each['relative_path']}/{each['file_name']}".lstrip("/"): self.get(
                f"{task}/artifacts/{each['artifact_id']}"
            ).content
            for each in self.ok("GET", task)["artifacts"]
        }

    def openai(self):
        import openai

        plain = httpx2.Client(trust_env=False)
        return openai.OpenAI(base_url=f"{self.url}v1", api_key=self.token, http_client=plain)


def page_route(task):
    """Return the route under which the web page finds a task."""
    return task.replace(TASKS, "/api/tasks")

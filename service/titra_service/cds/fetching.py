"""Reading from other servers, within a budget of time and bytes.

Requests go straight to httpx's transport. Its client would add what must not happen here: proxies
from the environment, cookies shared between callers, and patients' ids in a log.
"""

import asyncio
from contextlib import aclosing

import httpx

from titra_service.cds.settings import CdsSettings

MOST_REQUESTS = 500


class FetchError(Exception):
    """Why something could not be fetched, as a clause that holds no address and no token."""


class LazyTransport(httpx.AsyncBaseTransport):
    """Loads the trusted certificates only once something is fetched."""

    _pool: httpx.AsyncHTTPTransport | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._pool = self._pool or httpx.AsyncHTTPTransport()
        return await self._pool.handle_async_request(request)

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.aclose()


class Budget:
    def __init__(self, seconds: float, size: int) -> None:
        """The time runs from the first request."""
        self._seconds, self._bytes, self._requests = seconds, size, MOST_REQUESTS
        self._deadline: float | None = None

    async def get(
        self, transport: httpx.AsyncBaseTransport, url: httpx.URL, headers: dict[str, str]
    ) -> bytes:
        self._deadline = self._deadline or asyncio.get_running_loop().time() + self._seconds
        self._requests -= 1
        if self._requests < 0:
            raise FetchError(f"it takes more than {MOST_REQUESTS} requests")
        try:
            async with asyncio.timeout_at(self._deadline):
                request = httpx.Request("GET", url, headers=headers)
                async with aclosing(await transport.handle_async_request(request)) as response:
                    return await self._body(response)
        except TimeoutError:
            raise FetchError("the server did not answer in time") from None
        except (httpx.HTTPError, OSError) as error:
            raise FetchError(f"the server cannot be reached ({type(error).__name__})") from None

    async def _body(self, response: httpx.Response) -> bytes:
        if response.status_code != httpx.codes.OK:
            raise FetchError(f"the server answered {response.status_code}")
        body = bytearray()
        async for chunk in response.aiter_raw():
            self._bytes -= len(chunk)
            if self._bytes < 0:
                raise FetchError("the server sent more than TITRA_CDS_MAX_BYTES")
            body += chunk
        return bytes(body)


class FhirServer:
    """The server that one call names. Its token goes nowhere else."""

    def __init__(
        self,
        address: str | None,
        token: str | None,
        settings: CdsSettings,
        transport: httpx.AsyncBaseTransport,
    ) -> None:
        self._address, self._transport = (address or "").rstrip("/"), transport
        self._allowed = self._address in settings.fhir_servers
        self._budget = Budget(settings.fetch_seconds, settings.max_bytes)
        self._headers = {"accept": "application/fhir+json", "accept-encoding": "identity"}
        self._headers |= {"authorization": f"Bearer {token}"} if token else {}

    async def get(self, link: str) -> bytes:
        """A query relative to the server's base, or a link that the server gave."""
        if not self._address:
            raise FetchError("the call names no FHIR server")
        if not self._allowed:
            raise FetchError("the call's FHIR server is not in TITRA_CDS_FHIR_SERVERS")
        base = httpx.URL(f"{self._address}/")
        try:
            url = base.join(link)
        except httpx.InvalidURL, ValueError:
            raise FetchError("a link is not an address") from None
        if not _is_under(url, base):
            raise FetchError("a link leads away from the call's FHIR server")
        return await self._budget.get(self._transport, url, self._headers)


def _is_under(url: httpx.URL, base: httpx.URL) -> bool:
    """`path` is decoded, so a step upwards shows here however it was written."""
    steps = url.path.replace("\\", "/").replace(";", "/").split("/")
    return (
        (url.scheme, url.host, url.port, url.userinfo) == (base.scheme, base.host, base.port, b"")
        and f"{url.path}/".startswith(base.path)
        and ".." not in steps
    )

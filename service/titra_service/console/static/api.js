// Calls to the service. The key lives in this tab's session storage and nowhere else.

export const key = {
  get: () => sessionStorage.getItem("titra-key"),
  set: (value) => sessionStorage.setItem("titra-key", value),
  forget: () => sessionStorage.removeItem("titra-key"),
};

export async function request(path, query = {}, options = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const url = `v1/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
  const headers = { Authorization: `Bearer ${key.get()}`, Accept: "application/json" };
  const reply = await fetch(url, { ...options, headers: { ...headers, ...options.headers } });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ detail: reply.statusText }));
  throw Object.assign(new Error(problem.detail), { status: reply.status });
}

export const call = async (...given) => (await request(...given)).json();

import createClient from "openapi-fetch";
import type { paths } from "./titra.js";

declare const process: { argv: string[] };
const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

async function ask(name: string) {
  const windows = [{ features: { heart_rate: 101 }, treatments: { fluids: 0, vasopressor: 0 } }];
  const { data, error } = await client.POST("/v1/models/{name}/recommend", {
    params: { path: { name } },
    body: { stay_id: "A17", static: { age: 71 }, windows },
  });
  return data ? data.action?.index : error.status;
}

console.log(JSON.stringify([await ask("toy"), await ask("other")]));

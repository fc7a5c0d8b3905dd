// Requests to the daemon. The token goes in a header, never in a URL.

import { Cancelled } from "./dialog.js";
import { whilePending } from "./pending.js";
import { askForToken, heldToken, keepToken } from "./token.js";

const READ_TIMEOUT_MS = 30_000; // a recording may still be on its way from the MCU
const WRITE_TIMEOUT_MS = 150_000; // the daemon gives the switch two minutes

export class ApiError extends Error {
  /** A status of 0 is no answer at all. */
  constructor(status, message, force = false) {
    super(message);
    this.status = status;
    this.force = force; // whether force overrides the refusal
  }
}

export const boardPath = (board, ...rest) =>
  ["boards", board.id, ...rest].map(encodeURIComponent).join("/");

async function send(
  path,
  { method = "GET", body, token = heldToken(), timeoutMs = READ_TIMEOUT_MS, as = "json" },
) {
  try {
    const response = await fetch(`api/v1/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(timeoutMs),
    });
    if (response.ok) return await response[as]();
    const { detail, force } = await response.json().catch(() => ({}));
    throw new ApiError(
      response.status,
      detail ?? `the daemon answered with HTTP ${response.status}`,
      force,
    );
  } catch (error) {
    if (error instanceof ApiError) throw error;
    const doubt = method === "GET" ? "" : "; the change may or may not have been made";
    throw new ApiError(0, `the daemon does not answer${doubt}`);
  }
}

export const read = (path, options = {}) => send(path, options);

/** Asks for the token until one is accepted, and keeps only that one. */
export async function write(what, method, path, body) {
  let entered = null;
  let refusal = null;
  for (;;) {
    if (refusal || !heldToken()) {
      entered = await askForToken({ refusal });
      if (!entered) throw new Cancelled();
    }
    try {
      refusal = null;
      const request = { method, body, token: entered?.token, timeoutMs: WRITE_TIMEOUT_MS };
      return await whilePending(what, () => send(path, request));
    } catch (error) {
      if (error.status !== 401 && error.status !== 403) throw error;
      refusal = error.message;
    } finally {
      if (entered && !refusal) keepToken(entered);
    }
  }
}

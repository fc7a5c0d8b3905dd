// @ts-check
// The parts of the API's answers that the typed modules read. /openapi.json has them in full.

/**
 * While the daemon is away, a GPU has only its identity.
 * @typedef {object} Gpu
 * @property {string | null} uuid
 * @property {string | null} pci
 * @property {string | null} name
 * @property {"ok" | "lost" | "silent"} [status]
 * @property {number | null} [temperature]
 * @property {number | null} [memory_temperature]
 * @property {number | null} [power]
 * @property {number | null} [power_limit]
 * @property {number | null} [clock]
 * @property {number | null} [utilization]
 * @property {string | null} [held_by]
 * @property {string | null} [held_reason]
 */

/**
 * @typedef {object} Board
 * @property {string} id
 * @property {string} name
 * @property {boolean} connected
 * @property {Record<string, Gpu>} gpus by part
 * @property {Record<string, object>} fans
 * @property {Command | null} command
 */

/**
 * @typedef {{time: string, state: "pending" | "done" | "failed", message: string}} Command
 */

/**
 * @typedef {[number, number][]} Points
 */

/**
 * @typedef {object} CurveCheck
 * @property {Points | null} points
 * @property {string | null} problem
 * @property {Record<string, string>} warnings by zone
 */

/**
 * @typedef {object} Totals
 * @property {number | null} watts
 * @property {boolean} partial
 * @property {string[]} missing
 * @property {boolean} at_the_wall
 * @property {{name: string, watts: number | null, basis: string | null, partial: boolean}[]} boards
 */

/**
 * @typedef {{board: string, part: string, kwh: number | null, cost: number | null}} PartEnergy
 */

/**
 * @typedef {object} Energy
 * @property {string} since
 * @property {number | null} kwh
 * @property {number | null} cost
 * @property {number | null} price_per_kwh
 * @property {string | null} currency
 * @property {PartEnergy[]} gpus
 * @property {PartEnergy[]} supplies
 * @property {string[]} notes
 */

/**
 * @typedef {object} Outcome
 * @property {number} number
 * @property {string | null} service
 * @property {boolean} ok
 * @property {string | null} detail
 */

/**
 * @typedef {Outcome & {waiting: number, sent_at: string | null, retry_at: string | null}} Destination
 */

/**
 * @typedef {object} Budget
 * @property {string | null} board
 * @property {number} watts
 * @property {number} used_watts
 * @property {number | null} cap_watts
 * @property {string | null} problem
 */

/**
 * @typedef {object} FanLimit
 * @property {string} board
 * @property {number} duty
 * @property {string | null} between
 * @property {"in-force" | "outside-hours" | "starting" | "suspended"} state
 * @property {string | null} problem
 */

/**
 * @typedef {object} Governor
 * @property {Budget[]} budgets
 * @property {FanLimit[]} fan_limits
 * @property {number | null} idle_clock
 * @property {boolean} is_applied
 * @property {string[]} problems
 */

export {};

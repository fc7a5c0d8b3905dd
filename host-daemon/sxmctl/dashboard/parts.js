// What a board's state says about its parts.

export const partOf = (sensor) => sensor.split(".")[0];
export const quantityOf = (sensor) => sensor.split(".")[1];
export const isGpu = (part, board) => board.parts[part]?.kind === "gpu";
export const isHost = (board) => board.id === "host"; // the GPUs that no Pico has bound
export const hasMcu = (board) => board.firmware.implementation !== "host";
export const valueOf = (board, sensor) => board.sensors[sensor]?.value ?? null;

export function gpuSensors(board, sensors, quantity) {
  return Object.keys(sensors).filter(
    (name) => isGpu(partOf(name), board) && quantityOf(name) === quantity,
  );
}

export const partsOf = (board) =>
  Object.keys(board.parts).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));

export const fansOf = (board, part) => board.parts[part].fans.filter((fan) => board.fans[fan]);

export function severityOf(board, ...parts) {
  const severities = board.faults
    .filter((fault) => parts.includes(fault.part))
    .map((fault) => fault.severity);
  return ["critical", "warning"].find((severity) => severities.includes(severity));
}

export const isPowerSupply = (part, board) => `${part}.input_voltage` in board.sensors;

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** The board as the daemon shows one that is away, for when the daemon itself is. */
export function withoutValues(board) {
  return {
    ...board,
    connected: false,
    power: "unknown",
    health: "unknown",
    power_control: null,
    switch: null,
    faults: [],
    total_power: { ...board.total_power, watts: null },
    gpus: mapValues(board.gpus, ({ uuid, pci, name }) => ({ uuid, pci, name })),
    sensors: mapValues(board.sensors, (sensor) => ({ ...sensor, value: null, state: null })),
    zones: mapValues(board.zones, (zone) => ({
      ...zone,
      failsafe: null,
      temperature: null,
      duty: null,
      duty_reason: null,
    })),
    fans: mapValues(board.fans, (fan) => ({ ...fan, state: "unknown", override: null })),
    fuses: mapValues(board.fuses, () => "unknown"),
    leaks: mapValues(board.leaks, () => "unknown"),
  };
}

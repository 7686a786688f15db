export interface Cost {
  wallMs: number;
  cpuMs: number;
}

/** Starts measuring wall time and CPU time. The returned function reports the cost so far. */
export function startMeter(): () => Cost {
  const startedAt = performance.now();
  const cpuAtStart = process.cpuUsage();
  return () => {
    const { user, system } = process.cpuUsage(cpuAtStart);
    return { wallMs: Math.round(performance.now() - startedAt), cpuMs: Math.round((user + system) / 1000) };
  };
}

export const AXIS = { tickLine: false, axisLine: false, tick: { fill: 'var(--muted)', fontSize: 11.5 } };

export const TOOLTIP = {
  isAnimationActive: false,
  separator: ': ',
  contentStyle: {
    background: 'var(--surface)',
    border: '1px solid var(--line)',
    borderRadius: 8,
    fontSize: 12.5,
  },
  itemStyle: { color: 'var(--text)', padding: 0 },
};

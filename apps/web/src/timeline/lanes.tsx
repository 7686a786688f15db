import { ChevronLeft, ChevronRight, Maximize2, ZoomIn, ZoomOut } from 'lucide-react';
import { useMemo, useState, type ReactNode } from 'react';
import { formatClock, formatSpan, formatTime, ZONE } from '../format.ts';
import { durationOf, keyOf, KINDS, lookOf, LOOKS, type ShownInstant } from './labels.tsx';
import { scaleOf, type Scale } from './scale.ts';
import { useZoom, type Zoom } from './use-zoom.ts';

const ROW_PIXELS = 22;
const LANE_PADDING = 14;
const MAX_ROWS = 4;
const TICKS = [0.08, 0.29, 0.5, 0.71, 0.92];
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

interface Bar {
  instant: ShownInstant;
  from: number;
  to: number;
  row: number;
}

interface LanesProps {
  instants: ShownInstant[];
  onOpen: (instant: ShownInstant) => void;
}

/**
 * The timeline chart: a lane for each kind of instant, and a bar from each instant's request to its
 * completion.
 */
export function Lanes({ instants, onOpen }: LanesProps): ReactNode {
  const [cutsIdleTime, setCutsIdleTime] = useState(true);
  const { scale, lanes } = useMemo(() => layOut(instants, cutsIdleTime), [instants, cutsIdleTime]);
  const zoom = useZoom(scale);
  const share = (place: number) => Math.min(Math.max((place - zoom.from) / zoom.width, 0), 1);
  const isInView = ({ from, to }: { from: number; to: number }) =>
    to >= zoom.from && from <= zoom.from + zoom.width;
  const extentOf = ({ from, to }: { from: number; to: number }) => ({
    left: `${share(from) * 100}%`,
    width: `${(share(to) - share(from)) * 100}%`,
  });

  return (
    <div className="card lanes" role="group" aria-label="Chart of the timeline">
      <div className="row spread">
        <div className="row legend">
          {Object.entries(LOOKS).map(([look, label]) => (
            <span key={look}>
              <span className="swatch" data-look={look} /> {label}
            </span>
          ))}
        </div>
        <div className="row zoom">
          <label className="row">
            <input type="checkbox" checked={cutsIdleTime} onChange={() => setCutsIdleTime(!cutsIdleTime)} />
            Shorten idle time
          </label>
          <ZoomButtons zoom={zoom} />
        </div>
      </div>
      <div className="plot">
        <div>
          {lanes.map(({ label, height }) => (
            <div key={label} className="lane-name" style={{ height }}>
              {label}
            </div>
          ))}
          <small className="muted zone">{ZONE}</small>
        </div>
        <div className={zoom.isZoomed ? 'tracks zoomed' : 'tracks'} {...zoom.surface}>
          {scale.cuts.filter(isInView).map((cut) => (
            <span
              key={cut.from}
              className="cut"
              style={extentOf(cut)}
              title={`${formatSpan(cut.ms)}, shortened`}
            >
              <small>{formatSpan(cut.ms)}</small>
            </span>
          ))}
          {lanes.map(({ label, height, bars }) => (
            <div key={label} className="lane" style={{ height }}>
              {bars.filter(isInView).map(({ instant, row, ...extent }) => (
                // Not in the tab order: keyboard users reach the same instants in the list below.
                <button
                  key={keyOf(instant)}
                  tabIndex={-1}
                  data-look={lookOf(instant)}
                  data-archived={instant.isArchived}
                  style={{ ...extentOf(extent), top: row * ROW_PIXELS + LANE_PADDING / 2 }}
                  title={`${label}, ${instant.state}: ${formatTime(instant.startedAt)}, ${durationOf(instant)}`}
                  onClick={() => onOpen(instant)}
                />
              ))}
            </div>
          ))}
          <Axis scale={scale} zoom={zoom} />
        </div>
      </div>
    </div>
  );
}

function layOut(instants: ShownInstant[], cutsIdleTime: boolean) {
  const now = Date.now();
  const spans = instants.map((instant) => {
    const startMs = Date.parse(instant.startedAt);
    return {
      instant,
      startMs,
      endMs: Math.max(instant.endedAt ? Date.parse(instant.endedAt) : now, startMs),
    };
  });
  spans.sort((a, b) => a.startMs - b.startMs);
  const scale = scaleOf(
    spans.flatMap(({ startMs, endMs }) => [startMs, endMs]),
    cutsIdleTime,
  );
  const lanes = Object.entries(KINDS).map(([kind, label]) => {
    // Instants that overlap get rows of their own.
    const rowEnds: number[] = [];
    const bars = spans
      .filter(({ instant }) => instant.kind === kind)
      .map(({ instant, startMs, endMs }): Bar => {
        const free = rowEnds.findIndex((end) => end <= startMs);
        const row = free >= 0 ? free : Math.min(rowEnds.length, MAX_ROWS - 1);
        rowEnds[row] = endMs;
        return { instant, row, from: scale.placeOf(startMs), to: scale.placeOf(endMs) };
      });
    return { label, bars, height: rowEnds.length * ROW_PIXELS + LANE_PADDING };
  });
  return { scale, lanes: lanes.filter(({ bars }) => bars.length > 0) };
}

function ZoomButtons({ zoom }: { zoom: Zoom }) {
  const buttons = [
    { label: 'Earlier', Icon: ChevronLeft, act: () => zoom.panBy(-0.5) },
    { label: 'Later', Icon: ChevronRight, act: () => zoom.panBy(0.5) },
    { label: 'Zoom in', Icon: ZoomIn, act: () => zoom.zoomBy(2), hint: ', or Ctrl and the wheel' },
    { label: 'Zoom out', Icon: ZoomOut, act: () => zoom.zoomBy(0.5) },
    { label: 'Show all', Icon: Maximize2, act: zoom.reset },
  ];
  return buttons.map(({ label, Icon, act, hint = '' }) => (
    <button key={label} className="icon-button" aria-label={label} title={label + hint} onClick={act}>
      <Icon size={16} />
    </button>
  ));
}

function Axis({ scale, zoom }: { scale: Scale; zoom: Zoom }) {
  return (
    <div className="axis">
      {TICKS.map((share) => {
        const place = zoom.from + zoom.width * share;
        const at = new Date(scale.timeAt(place));
        const isCut = scale.cuts.some(({ from, to }) => from < place && place < to);
        return (
          <small key={share} hidden={isCut} style={{ left: `${share * 100}%` }}>
            {formatClock(at.toISOString())}
            <br />
            {DAY.format(at)}
          </small>
        );
      })}
    </div>
  );
}

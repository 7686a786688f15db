import { useEffect, useEffectEvent, useRef, useState, type PointerEvent, type RefObject } from 'react';
import type { Scale } from './scale.ts';

const MIN_SPAN = 50;
const MARGIN = 0.02;

export interface Zoom {
  /** The position of the view's left edge on the scale. The right edge is at `from + width`. */
  from: number;
  width: number;
  isZoomed: boolean;
  /** `around` is the point that stays fixed, as a fraction of the view's width. */
  zoomBy: (factor: number, around?: number) => void;
  panBy: (share: number) => void;
  reset: () => void;
  /** Props for the element that shows the view. Dragging pans, and Ctrl with the wheel or a pinch zooms. */
  surface: { ref: RefObject<HTMLDivElement | null>; onPointerMove: (event: PointerEvent) => void };
}

export function useZoom(scale: Scale): Zoom {
  // The view's edges are stored as times, not positions, so that it does not move when new instants arrive.
  const [times, setTimes] = useState<[number, number]>();
  const margin = Math.max(scale.length * MARGIN, 500);
  const [first, last] = [-margin, scale.length + margin];
  const [from, to] = times ? [scale.placeOf(times[0]), scale.placeOf(times[1])] : [first, last];
  const width = to - from;

  const show = (start: number, span: number) => {
    const clamped = Math.min(Math.max(start, first), last - span);
    setTimes(span >= last - first ? undefined : [scale.timeAt(clamped), scale.timeAt(clamped + span)]);
  };
  const zoomBy = (factor: number, around = 0.5) => {
    const span = Math.max(width / factor, MIN_SPAN);
    show(from + (width - span) * around, span);
  };
  const panBy = (share: number) => show(from + width * share, width);

  const ref = useRef<HTMLDivElement>(null);
  const onWheel = useEffectEvent((event: WheelEvent, { left, width: pixels }: DOMRect) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 200), (event.clientX - left) / pixels);
  });
  useEffect(() => {
    const element = ref.current;
    if (!element) return;
    const listener = (event: WheelEvent) => onWheel(event, element.getBoundingClientRect());
    // React's own wheel listeners are passive, and could not keep the browser from zooming the page.
    element.addEventListener('wheel', listener, { passive: false });
    return () => element.removeEventListener('wheel', listener);
  }, []);
  const onPointerMove = ({ buttons, movementX, currentTarget }: PointerEvent) => {
    if (buttons === 1 && times) panBy(-movementX / currentTarget.clientWidth);
  };

  return {
    from,
    width,
    isZoomed: times !== undefined,
    zoomBy,
    panBy,
    reset: () => setTimes(undefined),
    surface: { ref, onPointerMove },
  };
}

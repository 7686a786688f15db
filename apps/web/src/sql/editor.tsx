import { autocompletion } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { keywordCompletionSource, StandardSQL } from '@codemirror/lang-sql';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { EditorView, keymap, placeholder } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { useEffect, useEffectEvent, useRef, type ReactNode } from 'react';
import { completeNames } from './completion.ts';

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: 'var(--accent)', fontWeight: '600' },
  { tag: [tags.string, tags.number], color: 'var(--warn)' },
  { tag: tags.comment, color: 'var(--muted)' },
]);

interface EditorProps {
  value: string;
  onChange: (sql: string) => void;
  onRun: () => void;
}

export default function Editor({ value, onChange, onRun }: EditorProps): ReactNode {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const [change, run] = [useEffectEvent(onChange), useEffectEvent(onRun)];
  useEffect(() => {
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      extensions: [
        keymap.of([{ key: 'Mod-Enter', run: () => (run(), true) }, ...defaultKeymap, ...historyKeymap]),
        history(),
        StandardSQL,
        syntaxHighlighting(COLOURS),
        autocompletion({
          override: [completeNames, keywordCompletionSource(StandardSQL, true)],
          icons: false,
        }),
        placeholder('SELECT count(*) FROM …'),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ 'aria-label': 'SQL' }),
        EditorView.updateListener.of(({ docChanged, state }) => docChanged && change(state.doc.toString())),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);
  useEffect(() => {
    const { current: editor } = view;
    if (editor && editor.state.doc.toString() !== value)
      editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: value } });
  }, [value]);
  return <div ref={parent} className="card sql-editor mono" />;
}

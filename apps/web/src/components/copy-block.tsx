import { Check, Copy } from 'lucide-react';
import { useRef, useState, type ReactNode } from 'react';
import './copy-block.css';

/**
 * A block of text with a Copy button. Without TLS a page cannot use the clipboard, so the button then only
 * selects the text.
 */
export function CopyBlock({ label, text }: { label: string; text: string }): ReactNode {
  const block = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();
  const select = () => getSelection()?.selectAllChildren(block.current!);
  const copy = () =>
    isSecureContext ? void navigator.clipboard.writeText(text).then(() => setCopied(text), select) : select();
  return (
    <div className="copy-block">
      <pre ref={block} className="mono" tabIndex={0}>
        {text}
      </pre>
      <button type="button" className="button" aria-label={`Copy ${label}`} onClick={copy}>
        {copied === text ? <Check size={14} /> : <Copy size={14} />} {copied === text ? 'Copied' : 'Copy'}
      </button>
    </div>
  );
}

import { Moon, Sun } from 'lucide-react';
import { useState, type ReactNode } from 'react';

const KEY = 'laketender.theme';

/**
 * Applies the theme that the user has chosen. Until the user chooses, the page follows the system's theme.
 */
export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? '';
}

export function ThemeToggle(): ReactNode {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const [theme, setTheme] = useState(localStorage.getItem(KEY) ?? system);
  const other = theme === 'dark' ? 'light' : 'dark';
  const label = `Use the ${other} theme`;
  const toggle = () => {
    localStorage.setItem(KEY, other);
    setTheme(other);
    applyTheme();
  };
  return (
    <button className="icon-button" aria-label={label} title={label} onClick={toggle}>
      {theme === 'dark' ? <Sun size={16} /> : <Moon size={16} />}
    </button>
  );
}

import { Monitor, Moon, Sun } from 'lucide-react';
import { useState } from 'react';

const name = 'agent-gateway.theme';
const themes = { system: Monitor, light: Sun, dark: Moon };
const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem(name) ?? 'system';

export function ThemeSwitch() {
  const [current, setCurrent] = useState(dataset.theme);
  const choose = (theme: string) => {
    localStorage.setItem(name, theme);
    document.documentElement.setAttribute('data-theme', theme);
    setCurrent(theme);
  };
  return (
    <div className="segments push" role="group" aria-label="Theme">
      {Object.entries(themes).map(([theme, Icon]) => (
        <button
          key={theme}
          title={`Use the ${theme} theme`}
          aria-pressed={theme === current}
          onClick={() => choose(theme)}
        >
          <Icon />
        </button>
      ))}
    </div>
  );
}

import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { BrowserRouter } from 'react-router';
import { queryClient } from './api/core/cache.ts';
import { adoptTokenFromLink } from './api/core/token.ts';
import { returnFromProvider } from './api/sign-in.ts';
import { App } from './app.tsx';
import { applyTheme } from './components/theme-toggle.tsx';
import './styles/base.css';
import './styles/components.css';
import './styles/controls.css';
import './styles/data.css';
import './styles/layout.css';
import './styles/lists.css';
import './styles/pages.css';

applyTheme();
adoptTokenFromLink();
window.addEventListener('hashchange', adoptTokenFromLink);
const signInFailure = await returnFromProvider();

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <BrowserRouter>
        <App signInFailure={signInFailure} />
      </BrowserRouter>
    </QueryClientProvider>
  </StrictMode>,
);

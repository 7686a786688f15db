import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  plugins: [react()],
  build: { outDir: '../../dist/web', emptyOutDir: true },
  // `npx vite apps/web` serves the dashboard from source, against a running `npm start`.
  server: { proxy: { '/api': 'http://127.0.0.1:8080' } },
});

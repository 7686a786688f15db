import type { ReactNode } from 'react';
import { Navigate, Route, Routes } from 'react-router';
import { AddPage } from './add/add-page.tsx';
import { AdminPage } from './admin/admin-page.tsx';
import { useCaller } from './api/caller.ts';
import { useToken } from './api/core/token.ts';
import { Empty, Loaded } from './components/feedback.tsx';
import { Shell } from './components/shell.tsx';
import { PipelinePage, ProjectionPage } from './derived/derived-page.tsx';
import { PipelinesPage } from './derived/pipelines-page.tsx';
import { ProjectionsPage } from './derived/projections-page.tsx';
import { FleetPage } from './fleet/fleet-page.tsx';
import { IngestionPage } from './ingestions/ingestion-page.tsx';
import { IngestionsPage } from './ingestions/ingestions-page.tsx';
import { JobPage } from './jobs/job-page.tsx';
import { JobsPage } from './jobs/jobs-page.tsx';
import { PoolsPage } from './pools/pools-page.tsx';
import { NewProfilePage, ProfilePage } from './profiles/profile-page.tsx';
import { ProfilesPage } from './profiles/profiles-page.tsx';
import { RunPage } from './run/run-page.tsx';
import { SignInPage } from './sign-in-page.tsx';
import { SnapshotsPage } from './snapshots/snapshots-page.tsx';
import { SqlPage } from './sql/sql-page.tsx';
import { TablePage } from './tables/table-page.tsx';
import { ViewsPage } from './views/views-page.tsx';

export function App({ signInFailure }: { signInFailure: Error | null }): ReactNode {
  const { token, rejected } = useToken();
  return token === null ? (
    <SignInPage rejected={rejected} failure={signInFailure} />
  ) : (
    <SignedIn key={token} />
  );
}

function SignedIn() {
  const caller = useCaller();
  return (
    <Shell caller={caller.data}>
      <Loaded query={caller}>
        {({ role }) => (
          <Routes>
            <Route path="/" element={role === 'reader' ? <Navigate to="/sql" replace /> : <FleetPage />} />
            <Route path="/tables/:id" element={<TablePage />} />
            <Route path="/tables/:id/run" element={<RunPage />} />
            <Route path="/jobs" element={<JobsPage />} />
            <Route path="/jobs/:id" element={<JobPage />} />
            <Route path="/profiles" element={<ProfilesPage />} />
            <Route path="/profiles/_new" element={<NewProfilePage />} />
            <Route path="/profiles/:name" element={<ProfilePage />} />
            <Route path="/pools" element={<PoolsPage />} />
            <Route path="/ingestions" element={<IngestionsPage />} />
            <Route path="/ingestions/:id" element={<IngestionPage />} />
            <Route path="/pipelines" element={<PipelinesPage />} />
            <Route path="/pipelines/:id" element={<PipelinePage />} />
            <Route path="/projections" element={<ProjectionsPage />} />
            <Route path="/projections/:id" element={<ProjectionPage />} />
            <Route path="/sql" element={<SqlPage />} />
            <Route path="/snapshots" element={<SnapshotsPage />} />
            <Route path="/views" element={<ViewsPage />} />
            <Route path="/add" element={<AddPage />} />
            <Route path="/admin" element={<AdminPage />} />
            <Route path="*" element={<Empty title="There is no such page" />} />
          </Routes>
        )}
      </Loaded>
    </Shell>
  );
}

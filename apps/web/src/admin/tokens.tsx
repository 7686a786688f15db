import type { Role, Token } from '@laketender/contracts/tokens';
import { Plus } from 'lucide-react';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { useChange } from '../api/change.ts';
import { issueToken, revokeToken, useTokens } from '../api/tokens.ts';
import { Confirm, Dialog } from '../components/dialog.tsx';
import { Badge, Empty } from '../components/feedback.tsx';
import { choiceOf, Field, requiredTextOf, textOf } from '../components/field.tsx';
import { RelativeTime, Time } from '../components/figures.tsx';
import { FormActions } from '../components/form-actions.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { SecretDialog } from './secret-dialog.tsx';
import { Teams, TeamsField, teamsOf } from './teams.tsx';

const DAY_MS = 86_400_000;

const ROLES: Record<Role, string> = {
  viewer: 'read tables, jobs and settings',
  operator: 'also change them and run jobs',
  admin: 'everything',
  writer: 'only notify Laketender of new commits',
  reader: 'only query the views that are granted to it',
};

const timeOr = (iso: string | null) => (iso ? <Time iso={iso} /> : <span className="muted">Never</span>);
const hasExpired = ({ expiresAt }: Token) => expiresAt !== null && Date.parse(expiresAt) < Date.now();

const COLUMNS: Column<Token>[] = [
  { title: 'Name', cell: ({ name }) => <bdi className="name">{name}</bdi> },
  { title: 'Role', cell: ({ role }) => <Badge tone={role === 'admin' ? 'info' : 'neutral'}>{role}</Badge> },
  { title: 'Teams', cell: ({ teams }) => <Teams teams={teams} /> },
  { title: 'Issued', cell: ({ createdAt }) => <RelativeTime iso={createdAt} /> },
  { title: 'Last used', cell: ({ lastUsedAt }) => timeOr(lastUsedAt) },
  {
    title: 'Expires',
    cell: (token) => (
      <>
        {timeOr(token.expiresAt)} {hasExpired(token) && <Badge tone="warn">expired</Badge>}
      </>
    ),
  },
  { title: 'Actions', cell: (token) => <Revoke token={token} /> },
];

export function Tokens(): ReactNode {
  const [isIssuing, setIssuing] = useState(false);
  return (
    <>
      <div className="row spread">
        <p className="muted">For people, scripts and writers. The server keeps only a hash of each.</p>
        <button className="button primary" onClick={() => setIssuing(true)}>
          <Plus size={16} /> Issue a token
        </button>
      </div>
      <PagedGrid
        label="Tokens"
        listing={useTokens()}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={
          <Empty title="No token has been issued">
            <p>Give each person and each program one of their own, so that the audit log tells them apart.</p>
          </Empty>
        }
      />
      {isIssuing && <Issue onClose={() => setIssuing(false)} />}
    </>
  );
}

function Issue({ onClose }: { onClose: () => void }) {
  const issue = useChange(issueToken);
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const days = textOf(form, 'days');
    issue.mutate({
      name: requiredTextOf(form, 'name'),
      role: choiceOf<Role>(form, 'role'),
      teams: teamsOf(form),
      expiresAt: days && new Date(Date.now() + Number(days) * DAY_MS).toISOString(),
    });
  };
  if (issue.data) return <SecretDialog what="token" secret={issue.data.token} onClose={onClose} />;
  return (
    <Dialog title="Issue a token" onClose={onClose}>
      <form className="form" onSubmit={submit}>
        <Field label="Name" hint="Who or what will use it.">
          <input name="name" dir="auto" required autoFocus maxLength={100} />
        </Field>
        <Field label="Role">
          <select name="role">
            {Object.entries(ROLES).map(([role, may]) => (
              <option key={role} value={role}>
                {role}: {may}
              </option>
            ))}
          </select>
        </Field>
        <TeamsField hint="It sees only the tables of these teams." />
        <Field label="Days until it expires" hint="If this is blank, it works until it is revoked.">
          <input name="days" type="number" min={1} max={3650} defaultValue={90} />
        </Field>
        <FormActions verb="Issue" saving={issue} onCancel={onClose} />
      </form>
    </Dialog>
  );
}

function Revoke({ token }: { token: Token }) {
  const revoke = useChange(() => revokeToken(token));
  return (
    <Confirm
      label="Revoke…"
      className="link danger"
      title="Revoke this token?"
      action="Revoke the token"
      onConfirm={() => revoke.mutateAsync()}
    >
      The {token.role} token “<bdi>{token.name}</bdi>” stops working, loses its grants to views, and cannot be
      brought back.
    </Confirm>
  );
}

import { eventTypeSchema, webhookSettingsSchema, type Webhook } from '@laketender/contracts/events';
import type { ReactNode, SubmitEvent } from 'react';
import { useChange } from '../api/change.ts';
import { saveWebhook } from '../api/webhooks.ts';
import { Dialog } from '../components/dialog.tsx';
import { choiceOf, Field, requiredTextOf, textOf } from '../components/field.tsx';
import { FormActions } from '../components/form-actions.tsx';
import { newName } from '../components/new-name.ts';
import { SecretDialog } from './secret-dialog.tsx';
import { TeamsField, teamsOf } from './teams.tsx';

interface WebhookFormProps {
  existing: Webhook | undefined;
  others: Webhook[];
  onClose: () => void;
}

export function WebhookForm({ existing, others, onClose }: WebhookFormProps): ReactNode {
  const { format, events } = existing ?? webhookSettingsSchema.parse({});
  const save = useChange((form: FormData) =>
    saveWebhook(existing?.name ?? newName(requiredTextOf(form, 'name'), others), {
      url: textOf(form, 'url'),
      format: choiceOf<Webhook['format']>(form, 'format'),
      events: eventTypeSchema.options.filter((type) => form.getAll('events').includes(type)),
      teams: teamsOf(form),
    }),
  );
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    save.mutate(new FormData(event.currentTarget), { onSuccess: ({ secret }) => secret ?? onClose() });
  };
  if (save.data?.secret)
    return <SecretDialog what="signing secret" secret={save.data.secret} onClose={onClose} />;
  return (
    <Dialog title={existing ? `Edit ${existing.name}` : 'Add a webhook'} onClose={onClose}>
      <form className="form" onSubmit={submit}>
        {!existing && (
          <Field label="Name">
            <input name="name" required autoFocus placeholder="on-call" />
          </Field>
        )}
        <Field
          label="URL"
          hint={existing ? `Leave it blank to keep the one at ${existing.host}.` : 'It is never shown again.'}
        >
          <input name="url" type="url" className="mono" required={!existing} autoComplete="off" />
        </Field>
        <Field label="Format">
          <select name="format" defaultValue={format}>
            <option value="json">Signed JSON</option>
            <option value="slack">Slack</option>
          </select>
        </Field>
        <div className="field" role="group" aria-label="Events">
          <h3>Events</h3>
          <div className="event-types">
            {eventTypeSchema.options.map((type) => (
              <label key={type}>
                <input type="checkbox" name="events" value={type} defaultChecked={events.includes(type)} />{' '}
                {type}
              </label>
            ))}
          </div>
        </div>
        <TeamsField hint="It gets only the events of these teams' tables." teams={existing?.teams} />
        <FormActions verb="Save" saving={save} onCancel={onClose} />
      </form>
    </Dialog>
  );
}

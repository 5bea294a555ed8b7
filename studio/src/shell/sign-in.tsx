import { type SubmitEvent, useState } from 'react';
import type { ApiError } from '../api/client';
import { credentials } from '../api/credentials';
import { queryClient } from '../api/queries';
import { Button, ErrorState, Field } from '../ui';
import logo from './logo.svg';

export function SignIn({ refusal }: { refusal: ApiError }) {
  const [token, setToken] = useState('');
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    credentials.keep(token.trim().replace(/^Bearer\s+/i, ''));
    void queryClient.resetQueries();
  };
  return (
    <main className="sign-in">
      <title>Sign in · Studio</title>
      <form className="card stack" onSubmit={submit}>
        <img src={logo} alt="" />
        <h1>Sign in to Studio</h1>
        <Field label="API key or JWT" hint="It needs the admin or approve role, and is kept until this tab closes.">
          <input
            type="password"
            autoComplete="off"
            autoFocus
            required
            pattern="[\s!-~]+"
            title="A key or JWT has only ASCII characters."
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </Field>
        {(credentials.read() !== null || refusal.status !== 401) && <ErrorState error={refusal} />}
        <Button type="submit" variant="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}

import { LogOut } from 'lucide-react';
import { NavLink, Outlet, ScrollRestoration } from 'react-router';
import { ApiError } from '../api/client';
import { credentials } from '../api/credentials';
import { useMe, useRoles } from '../api/me';
import { Button, Loaded } from '../ui';
import logo from './logo.svg';
import { SearchBox } from './search';
import { sections } from './sections';
import { SignIn } from './sign-in';
import { ThemeSwitch } from './theme';

function signOut(): void {
  credentials.forget();
  // Nothing that was read stays in memory.
  location.reload();
}

function Sidebar() {
  const roles = useRoles();
  const allowed = sections.filter(({ role }) => roles.includes(role));
  return (
    <aside className="sidebar">
      <div className="brand">
        <img src={logo} alt="" />
        <strong>agent-gateway</strong>
      </div>
      <nav aria-label="Pages">
        {allowed.map(({ group, path, title, icon: Icon }, index) => [
          group !== allowed[index - 1]?.group && <small key={group}>{group}</small>,
          <NavLink key={path} to={`/${path}`}>
            <Icon />
            {title}
          </NavLink>,
        ])}
      </nav>
    </aside>
  );
}

export function Shell() {
  const me = useMe();
  if (me.error instanceof ApiError && [401, 403].includes(me.error.status)) return <SignIn refusal={me.error} />;
  return (
    <Loaded query={me}>
      {({ roles, tenant, user_id: user }) => (
        <div className="shell">
          <Sidebar />
          <header className="topbar">
            {roles.includes('admin') && <SearchBox />}
            <ThemeSwitch />
            {credentials.read() && (
              <>
                <small className="muted truncate identity" title={`Roles: ${roles.join(', ')}`}>
                  {user && `${user} · `}tenant {tenant}
                </small>
                <Button variant="ghost" icon={LogOut} aria-label="Sign out" onClick={signOut} />
              </>
            )}
          </header>
          <main>
            <Outlet />
          </main>
          <ScrollRestoration />
        </div>
      )}
    </Loaded>
  );
}

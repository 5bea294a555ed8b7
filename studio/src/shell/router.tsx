import { Compass, Lock } from 'lucide-react';
import { type ComponentType, lazy, Suspense } from 'react';
import { createBrowserRouter, Navigate, useRouteError } from 'react-router';
import { prefix } from '../api/client';
import { useRoles } from '../api/me';
import { Empty, Loading, Notice } from '../ui';
import { Find } from './search';
import { type Section, sections } from './sections';
import { Shell } from './shell';

const pages = import.meta.glob<{ default: ComponentType }>('../pages/*/index.tsx');

function Home() {
  const roles = useRoles();
  return <Navigate to={`/${sections.find(({ role }) => roles.includes(role))?.path ?? 'overview'}`} replace />;
}

function Guarded({
  section: { title, role },
  Content,
}: {
  section: Pick<Section, 'title' | 'role'>;
  Content: ComponentType;
}) {
  if (!useRoles().includes(role)) return <Empty icon={Lock} title={`${title} needs the ${role} role`} />;
  return (
    <Suspense fallback={<Loading />}>
      <Content />
    </Suspense>
  );
}

function Broken() {
  return (
    <div className="page">
      <Notice tone="bad">
        This page could not be shown. If the gateway was updated, reload it. <code>{String(useRouteError())}</code>
      </Notice>
    </div>
  );
}

const routes = sections.flatMap((section) => {
  const load = pages[`../pages/${section.path}/index.tsx`];
  const element = load && <Guarded key={section.path} section={section} Content={lazy(load)} />;
  return element ? [{ path: `${section.path}/*`, element, ErrorBoundary: Broken }] : [];
});

export const router = createBrowserRouter(
  [
    {
      Component: Shell,
      ErrorBoundary: Broken,
      children: [
        { index: true, Component: Home },
        { path: 'find', element: <Guarded section={{ title: 'Search', role: 'admin' }} Content={Find} /> },
        ...routes,
        { path: '*', element: <Empty icon={Compass} title="There is no such page" /> },
      ],
    },
  ],
  { basename: `${prefix}/studio` },
);

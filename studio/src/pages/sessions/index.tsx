import { Route, Routes } from 'react-router';
import { SessionList } from './session-list';
import { SessionPage } from './session-page';

export default function Sessions() {
  return (
    <Routes>
      <Route index element={<SessionList />} />
      <Route path="view" element={<SessionPage />} />
    </Routes>
  );
}

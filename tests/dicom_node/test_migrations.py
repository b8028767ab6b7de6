import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dicom_node.errors import CannotStart
from dicom_node.ledger.database import Ledger
from dicom_node.ledger.schema import Base


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    ledger = Ledger(f"sqlite:///{tmp_path}/ledger")
    ledger.upgrade()
    ledger.upgrade()
    with ledger.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_ledger_from_a_newer_release_is_left_alone(tmp_path):
    ledger = Ledger(f"sqlite:///{tmp_path}/ledger")
    ledger.upgrade()
    with ledger.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CannotStart, match="newer hilum"):
        ledger.upgrade()
